"""Tracking, forecasting and dodging people."""

import math
from dataclasses import replace

import numpy as np
import people
import pytest
import rollouts_numpy
import track_forecasts
from driving_rig import EAST, TWO_DOORS, map_of, room, run, setup
from faulty_robot import Faults, Rig

from gvf_nexting import NextingError, OccupancyMap, Pose
from gvf_nexting.planning.driving.control import rollouts
from gvf_nexting.planning.driving.perception.forecasts import HORIZONS
from gvf_nexting.planning.driving.status import State
from gvf_nexting.planning.maps import OCCUPIED
from gvf_nexting.sim.people import Crowd
from gvf_nexting.sim.robot import Body, Lidar
from gvf_nexting.sim.trips import drive, ticks
from gvf_nexting.sim.world import Box, Disc, Drift, Obstacle

BRISK = {"max_speed": 0.8, "max_acceleration": 1.0, "max_turn_rate": 1.5}


def abreast(crowd, offsets):
    return replace(crowd, places=crowd.places + np.array(offsets))


def on_legs(crowd, way):
    """Two thin discs, which swing past each other."""
    swing = 0.2 * np.sin(5.5 * crowd.period * np.arange(len(crowd.places)))[:, None]
    return replace(crowd, places=crowd.places + way * (swing + 0.1j) * [1, -1], radius=0.06)


@pytest.mark.parametrize("degrees", [180, 90, -135])
@pytest.mark.parametrize("speed", [0.3, 1.5])
def test_one_walker_is_never_touched(speed, degrees):
    result = people.cross(people.meeting(speed, degrees, 0.0))
    assert result.arrived
    assert result.gap > 0.1
    assert result.seconds < 17


def test_a_walker_is_dodged_in_a_corridor():
    navigator, robot = setup(room(width=12, height=2.6), start=Pose(1.0, 1.3, 0.0), **BRISK)
    robot.world.crowd = Crowd.walking([11 + 1.3j, -30 + 1.3j], 1.2)
    assert drive(navigator, robot, Pose(11.0, 1.3, 0.0)).arrived
    assert not robot.contacts


def test_it_does_not_dodge_into_glass_that_only_the_map_shows():
    navigator, robot = setup(room(width=12), start=Pose(1.0, 3.0, 0.0), **BRISK)
    occupancy = map_of(robot.world)
    occupancy.cells[:50] = OCCUPIED
    navigator.set_map(occupancy)
    robot.world.crowd = Crowd.walking([11 + 3.2j, -30 + 3.2j], 1.0)
    result = drive(navigator, robot, Pose(11.0, 3.0, 0.0))
    assert result.arrived
    assert not robot.contacts
    assert result.track[:, 1].min() > 2.65


@pytest.mark.parametrize("use_map", [True, False])
@pytest.mark.parametrize("way", [[11 + 3.2j, -30 + 3.2j], [4 + 8.5j, 4 - 30j]])
def test_it_does_not_dodge_into_a_keep_out_zone(way, use_map):
    def lowest(mask):
        world, start = room(width=12, height=9), Pose(1.0, 3.0, 0.0)
        navigator, robot = setup(world, start=start, use_map=use_map, **BRISK)
        navigator.set_keepout(mask)
        world.crowd = abreast(Crowd.walking(way, 1.2), [0, 0.4 + 0.4j])
        result = drive(navigator, robot, Pose(11.0, 3.0, 0.0))
        assert result.arrived
        return result.track[:, 1].min() - 0.2

    assert lowest(OccupancyMap(np.full((26, 120), OCCUPIED, np.int8), 0.1)) > 2.6
    assert way[0].real == 4 or lowest(None) < 2.6


def test_someone_who_has_walked_into_the_robot_leaves_nothing_behind():
    navigator, robot = setup(
        room(width=16, height=16), start=Pose(8, 8, 0), lidar=Lidar(range_max=4)
    )
    robot.world.crowd = Crowd.walking([8.05 + 6j, 8.05 + 40j], 0.7)
    run(navigator, robot, 6.0)
    assert drive(navigator, robot, Pose(9.0, 8.0, 0.0), limit=8).arrived


@pytest.mark.parametrize("footprint", ["", "[[0.4, 0.2], [0.4, -0.2], [-0.2, -0.2], [-0.2, 0.2]]"])
def test_the_search_picks_what_plain_numpy_does(footprint, monkeypatch):
    search, problems = rollouts.search, []
    monkeypatch.setattr(rollouts, "search", lambda *p: problems.append(p) or search(*p))
    things = Obstacle(Disc(2.5, 1.7, 0.2)), Drift(Box(5, 0, 6, 6), (0.0, 0.15))
    navigator, robot = setup(room(*TWO_DOORS), *things, footprint=footprint, **BRISK)
    robot.world.crowd = Crowd.walking([7 + 5j, 5 + 1j, 5 - 20j], 0.7)
    assert drive(navigator, robot, EAST).arrived
    chosen = set()
    for problem in problems[::4]:
        best, *command, _ = search(*problem)
        costs, _, *first = rollouts_numpy.costs(*problem)
        assert costs[best] == pytest.approx(costs.min())
        assert command == pytest.approx([each[best] for each in first], abs=1e-9)
        chosen.add(best)
    assert len(chosen) > 5


def test_simulated_people_pace_to_and_fro():
    crowd = Crowd.pacing("[[1, 1, 3, 1, 0.5], [0, 2, 0, 2, 0]]")
    assert crowd.at(5.0) == pytest.approx([2.5 + 1j, 2j])
    for text in "[[1, 1, 3, 1]]", "[[1, 1, 3, 1, -1]]", "two", "[[1, 1", "{a: 1}":
        with pytest.raises(NextingError, match="people is"):
            Crowd.pacing(text)


@pytest.mark.parametrize(
    "lidar", [Lidar(), Lidar(beams=720, upside_down=True, mount=Pose(0.1, 0, 2))]
)
@pytest.mark.parametrize("legs", [False, True])
def test_a_walker_is_forecast_in_the_map(lidar, legs):
    navigator, robot = setup(room(), start=Pose(4.0, 1.0, 1.0), lidar=lidar)
    robot.odometry = Pose(-3.0, 7.0, -2.0)
    robot.correction = robot.pose.compose(robot.odometry.inverse())
    walker = Crowd.walking([1 + 3j, 30 + 3j], 1.0)
    robot.world.crowd = on_legs(walker, 1) if legs else walker
    run(navigator, robot, 3.0)
    forecasts = navigator.forecasts
    misses = abs(forecasts.places - (1 + 3j + forecasts.time + HORIZONS))
    assert misses.shape[0] == 1
    assert (misses < 2 * forecasts.errors + 0.1).all()
    assert misses[0, 5] < 0.35


@pytest.mark.parametrize("lidar", [Lidar(), Lidar(noise=0.03, dropout=0.2)])
def test_nothing_moves_in_a_still_world(lidar):
    things = [
        Obstacle(Disc(x, y, 0.1)) for x, y in ((2, 2.4), (3, 0.6), (5, 2.3), (6, 0.7), (6, 4))
    ]
    navigator, robot = setup(room(*TWO_DOORS), *things, lidar=lidar, **BRISK)
    navigator.set_goal(0.0, *EAST)
    assert not any(navigator.forecasts for _ in ticks(navigator, robot, 12.0))


def test_a_walker_leaves_no_trail_and_becomes_an_obstacle_on_stopping():
    """The lidar reaches no wall, so no beam ends behind the walker."""
    navigator, robot = setup(
        room(width=16, height=16), start=Pose(8, 8, 0), lidar=Lidar(range_max=4)
    )
    robot.world.crowd = Crowd((9 + 1j * np.minimum(5 + 0.2 * np.arange(100), 9.0))[:, None])
    run(navigator, robot, 3.5)
    assert not len(navigator._router._obstacles.points)
    assert abs(navigator._monitor._points[:, 1] - 8.4).max() < 0.6
    run(navigator, robot, 3.5)
    assert np.hypot(*(navigator._router._obstacles.points - (9, 9)).T).max() < 0.3
    run(navigator, robot, 4.0)
    assert navigator.forecasts is None
    assert drive(navigator, robot, Pose(10.0, 10.0, 0.0)).arrived
    assert not robot.contacts


@pytest.mark.parametrize("silence", [False, True])
def test_a_slow_group_is_taken_neither_for_a_drift_nor_for_blindness(silence):
    options = {"start": Pose(5, 8, 0), "lidar": Lidar(range_max=3.5), "body": Body(wheel_slip=True)}
    navigator, robot = setup(room(width=16, height=16), **options)
    robot.world.crowd = abreast(Crowd.walking([6 + 9j, 6 + 15j], 0.3), [0, 0.55, 1.1, 1.65, 2.2])
    rig = Rig(navigator, robot, Faults(open_is_silent=silence))
    for _ in range(40):
        rig.step()
    navigator.set_goal(robot.time, 9.0, 8.0)
    while navigator.active:
        rig.step()
        assert abs(navigator._senses.drift) < 0.1
        assert not navigator._senses.blindness.has_doubts
    assert navigator.status.state is State.ARRIVED


def test_the_correction_is_learned_where_people_have_a_habit():
    """They stride and dawdle by turns, which constant velocity overshoots."""
    times = 0.2 * np.arange(1500)[:, None] + [0, 11, 23, 37]
    along = 0.8 * times + 0.4 * np.sin(1.2 * times)
    crowd = Crowd(along % 36 - 18 + [2j, -2j, 4j, -4j])
    learned, constant, expected = track_forecasts.errors(crowd, 0j, 150.0)
    assert (learned[1:] < 0.95 * constant[1:]).all()
    assert expected == pytest.approx(learned, rel=0.5)


def test_it_is_no_worse_than_constant_velocity_where_that_is_right():
    along = 0.2 * np.arange(1500)[:, None] * [1.0, 1.3, -0.8, -1.1]
    crowd = Crowd(along % 36 - 18 + [2j, -2j, 4j, -4j])
    learned, constant, _ = track_forecasts.errors(crowd, 0j, 60.0)
    assert (learned < 1.01 * constant).all()


@pytest.mark.parametrize("seed", [3, 4])
def test_the_lidar_corrects_odometry_that_veers_with_no_localiser(seed):
    body, start = Body(odometry_bias=0.0, localisation_period=math.inf), Pose(1.0, 3.0, 0.0)
    world = room(Box(4, 0, 5, 1), Box(7, 5, 8, 6), width=12)
    navigator, robot = setup(world, start=start, body=body, seed=seed, use_map=False, **BRISK)
    robot._biases[2] = 0.03 * (-1) ** seed  # rad/m, which would end 1.5 m aside
    assert drive(navigator, robot, Pose(11.0, 3.0, 0.0)).arrived
    assert robot.pose.distance(Pose(11.0, 3.0, 0.0)) < 0.4
