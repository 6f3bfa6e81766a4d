import numpy as np
import pytest
from driving_rig import EAST, WEST, cruising, room, run, setup

from gvf_nexting import OccupancyMap
from gvf_nexting.planning.driving import keepout
from gvf_nexting.sim.trips import drive

ZONE = OccupancyMap(np.full((6, 2), 100, np.int8), 0.5, (3.5, 0.0, 0.0))  # to x = 4.5, y = 3


def distance_from_zone(points):
    return np.hypot(*np.maximum(np.abs(points - (4.0, 1.5)) - (0.5, 1.5), 0).T).min()


@pytest.mark.parametrize("settings", [{}, {"use_map": False}, {"use_lidar": False}], ids=str)
def test_the_whole_robot_stays_out_until_the_mask_goes(settings):
    navigator, robot = setup(room(), max_speed=0.8, **settings)
    navigator.set_keepout(ZONE)
    result = drive(navigator, robot, EAST)
    assert result.arrived and distance_from_zone(result.track) > 0.2
    navigator.set_keepout(None)
    assert distance_from_zone(drive(navigator, robot, WEST).track) == 0


def test_a_robot_that_a_zone_is_laid_over_stops_and_says_so():
    navigator, robot = cruising()
    navigator.set_keepout(OccupancyMap(ZONE.cells, 0.5, (1.0, 0.0, 0.0)))
    assert not np.any(run(navigator, robot, 1.0))
    assert "in a keep-out zone" in navigator.status.reason


@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.3])
@pytest.mark.parametrize("yaw", [0.0, 0.6])
def test_every_cell_within_a_zone_becomes_a_wall(resolution, yaw):
    floor = OccupancyMap(np.zeros((60, 60), np.int8), 0.05)
    side = round(0.9 / resolution)
    mask = OccupancyMap(np.full((side, side), 100, np.int8), resolution, (1.01, 0.52, yaw))
    inside = mask.contains(*mask.cell_of(floor.centre_of(*np.indices(floor.shape))))
    walls = keepout.walled_map(floor, mask).cells == 100
    assert np.count_nonzero(inside & ~walls) <= 2 * bool(yaw)  # at a corner
    assert walls.sum() < 1.2 * inside.sum()
