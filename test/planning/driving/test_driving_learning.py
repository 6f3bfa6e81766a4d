"""Learning from driving: the values, what is inferred from them, and the file that keeps them."""

import cmath
import math
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from driving_rig import EAST, NEAR_DOOR, TWO_DOORS, WEST, map_of, room, setup, used_near_door

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.layers import Layers
from gvf_nexting.planning.driving.learning.experience import (
    HEADINGS,
    TILE,
    Experience,
    Move,
    Stall,
)
from gvf_nexting.planning.driving.learning.terrain import (
    Terrain,
    infer_terrain,
    pace_of,
    read_terrain,
)
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Barrier, Box, Disc, Drift, SlowPatch

CARPET = SlowPatch(Box(3.0, 0.0, 5.0, 2.5), 0.25)
HERE = 1.1 - 2.1j


def taught(*events):
    experience = Experience(half_life=100.0)
    experience.learn(list(events))
    return experience


def move(heading, outcome, at=HERE, seconds=0.0):
    return Move(at, TILE * heading, TILE * outcome, seconds)


def pace_at(terrain, point=HERE):
    tile = np.floor(np.array([point.real, point.imag]) / TILE)
    found = terrain.pace[(terrain.tiles == tile).all(axis=1)]
    return found[0] if len(found) else np.ones(len(HEADINGS))


@pytest.mark.parametrize("seed", range(5))
def test_the_values_alone_give_back_the_distribution_of_successors(seed):
    """Values are written out here from the Bellman equation, so that each half is held to it."""
    random, tiles = np.random.default_rng(seed), list(product(range(-2, 3), repeat=2))

    def values(chances, delay):
        distances = [[math.dist(successor, goal) for successor in tiles] for goal in tiles]
        return -1 - delay - np.dot(distances, chances)

    successors, recency = random.integers(25, size=12), 0.6 ** np.arange(12)[::-1]
    state = taught(*(move(1, complex(*tiles[each])) for each in successors)).state()
    met = np.bincount(successors, recency, 25) / recency.sum()
    np.testing.assert_allclose(state["values"], [values(met, 0)], atol=1e-5)

    never_met = random.dirichlet(np.ones(25))
    dynamics = Experience.from_state(state | {"values": [values(never_met, 2.5)]}, 100.0).infer()
    np.testing.assert_allclose(dynamics.transitions, [never_met], atol=1e-4)
    np.testing.assert_allclose(dynamics.delays, [2.5], atol=1e-4)


def test_inference_carries_over_to_headings_never_driven():
    slow = taught(move(1, 0.25))
    np.testing.assert_allclose(pace_at(infer_terrain(slow)), 4.0, rtol=0.01)
    np.testing.assert_allclose(pace_at(read_terrain(slow))[[0, 4, 8]], [4, 1, 1], rtol=0.01)
    pace = pace_at(infer_terrain(taught(move(1, 1 + 0.5j))))
    np.testing.assert_allclose(pace[[0, 4, 12]], [1 / 0.75**0.5, 1 / 1.5, 1 / 0.5], rtol=0.06)


def test_evidence_reaches_about_a_metre():
    terrain = infer_terrain(taught(move(1, 0.25)))
    assert pace_at(terrain, HERE + 0.5j)[0] == pytest.approx(4.0, rel=0.01)
    assert pace_at(terrain, HERE + 1.3j)[0] == 1.0


def test_a_robot_that_is_slow_everywhere_is_not_sent_exploring():
    terrain = infer_terrain(taught(*(move(1, 0.7, at=TILE * x + 0j) for x in range(100))))
    assert not len(terrain.tiles)
    assert terrain.usual_speed == pytest.approx(0.7, abs=0.01)


def test_one_stall_is_weak_evidence_that_grows_fades_and_can_be_disproved():
    stall = Stall(HERE, 1 + 0j)
    once, twice = (pace_at(infer_terrain(taught(*[stall] * n)))[0] for n in (1, 2))
    assert 1 < once < 5 < twice
    assert pace_at(infer_terrain(taught(stall, stall, move(1, 1))))[0] == 1
    experience = taught(stall, move(1, 0.25, at=HERE + 9))
    experience.learn([move(1, 1, at=HERE + 20, seconds=100.0)])
    assert pace_at(infer_terrain(experience))[0] - 1 == pytest.approx((once - 1) / 2, rel=0.01)
    experience.learn([move(1, 1, at=HERE + 20, seconds=700.0)])
    assert len(experience.tiles) == 1


def test_headings_mean_the_same_on_a_map_that_is_turned():
    tiles = np.array([(x, y) for x in range(-20, 20) for y in range(-20, 20)])
    eastward = Terrain(tiles, pace_of(np.ones(len(tiles)), np.full(len(tiles), 0.5 + 0j)))
    for yaw in 0.0, np.pi / 2, np.pi / 4:
        corner = cmath.rect(1.0, yaw) * (-3 - 3j)
        floor = OccupancyMap(np.zeros((120, 120), np.int8), 0.05, (corner.real, corner.imag, yaw))
        layers = Layers(floor, PlannerSettings(max_speed=1.0))
        layers.lay_terrain(eastward)
        assert layers.planner.plan((-1.5, 0), (1.5, 0)).eta == pytest.approx(3 / 1.5, rel=0.05)


@pytest.mark.parametrize(
    "feature", [CARPET, Drift(Box(2.5, 0.0, 5.5, 2.5), (0.0, 0.2)), Barrier(NEAR_DOOR)]
)
def test_practice_makes_trips_to_new_goals_faster_and_predictable(feature):
    navigator, robot = setup(room(*TWO_DOORS), feature)
    for goal in [EAST, WEST] * 3:
        drive(navigator, robot, goal)
    new_goal = Pose(7.2, 2.3, 0.0)
    learned = drive(navigator, robot, new_goal)
    naive = drive(*setup(room(*TWO_DOORS), feature, learning=False), new_goal)
    assert learned.arrived
    assert not naive.arrived or learned.seconds < 0.75 * naive.seconds
    assert learned.predicted == pytest.approx(learned.seconds, rel=0.1)


@pytest.mark.parametrize("feature", [CARPET, Barrier(NEAR_DOOR)])
def test_finds_out_when_it_has_gone(feature):
    navigator, robot = setup(room(*TWO_DOORS), feature, memory=60.0)
    assert not used_near_door([drive(navigator, robot, goal) for goal in (EAST, WEST)][-1])
    robot.world.remove(feature)
    results = [drive(navigator, robot, goal) for goal in [EAST, WEST] * 5]
    assert all(used_near_door(result) for result in results[-2:])


def test_learning_changes_nothing_in_a_world_that_matches_its_map():
    totals = []
    for learning in True, False:
        navigator, robot = setup(room(*TWO_DOORS), learning=learning)
        totals.append(sum(drive(navigator, robot, goal).seconds for goal in [EAST, WEST] * 2))
    assert totals[0] == pytest.approx(totals[1], rel=0.02)


@pytest.fixture(scope="module")
def saved_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "new folder" / "model.npz"
    navigator, robot = setup(room(*TWO_DOORS), CARPET, model_file=str(path))
    assert not navigator.can_save
    drive(navigator, robot, EAST)
    assert navigator.can_save
    navigator.save()
    return path.read_bytes()


@pytest.fixture
def saved(saved_bytes, tmp_path):
    (tmp_path / "model.npz").write_bytes(saved_bytes)
    return tmp_path / "model.npz"


def restarted(path, occupancy):
    navigator = Navigator(PlannerSettings(model_file=str(path)))
    navigator.set_map(occupancy)
    navigator.work()
    return navigator


def knows_the_carpet(navigator):
    points, slowdown = navigator.pace_map()
    return slowdown[np.linalg.norm(points - (4.0, 1.5), axis=1) < 0.3].max(initial=1.0) > 3


def extended(occupancy):
    cells = np.pad(occupancy.cells, ((40, 200), (60, 300)), constant_values=UNKNOWN)
    cells[170:350, 10:500] = OCCUPIED
    cells[172:348, 12:498] = FREE
    return OccupancyMap(cells, 0.05, (-3.0, -2.0, 0.0))


@pytest.mark.parametrize(
    "change",
    [
        lambda same: same,
        extended,
        lambda _: map_of(room(*TWO_DOORS[:2], Disc(6.0, 5.0, 0.4))),
        lambda old: OccupancyMap(old.cells.repeat(2, 0).repeat(2, 1), 0.025),
    ],
    ids=["same", "extended", "touched up", "finer"],
)
def test_what_was_learned_survives_a_restart(saved, change):
    navigator = restarted(saved, change(map_of(room(*TWO_DOORS))))
    assert not navigator.warning
    assert knows_the_carpet(navigator)


def test_the_first_trip_after_a_restart_avoids_the_carpet(saved):
    assert not used_near_door(drive(*setup(room(*TWO_DOORS), model_file=str(saved)), EAST))


@pytest.mark.parametrize(
    "elsewhere",
    [map_of(room(width=6.0, height=7.0)), replace(map_of(room(*TWO_DOORS)), origin=(1.0, 1.0, 0))],
)
def test_what_was_learned_in_another_place_is_kept_but_not_used(saved, elsewhere):
    navigator = restarted(saved, elsewhere)
    assert not knows_the_carpet(navigator)
    navigator.save()
    assert knows_the_carpet(restarted(saved, map_of(room(*TWO_DOORS))))


def test_changing_floors_sets_experience_aside_until_the_robot_is_back(saved):
    navigator = restarted(saved, map_of(room(*TWO_DOORS)))
    for world, known in (room(width=5.0, height=9.0), False), (room(*TWO_DOORS), True):
        navigator.set_map(map_of(world))
        navigator.work()
        assert knows_the_carpet(navigator) == known


def test_saving_before_the_map_arrives_loses_nothing(saved, saved_bytes):
    Navigator(PlannerSettings(model_file=str(saved))).save()
    assert saved.read_bytes() == saved_bytes


def test_a_damaged_file_is_refused_by_name(saved, saved_bytes):
    saved.write_bytes(saved_bytes[:1000])
    with pytest.raises(NextingError, match=saved.name):
        Navigator(PlannerSettings(model_file=str(saved)))


def test_a_file_in_the_first_format_still_opens():
    stored = Path(__file__).parents[2] / "stored" / "planner-model-1.npz"
    assert knows_the_carpet(restarted(stored, map_of(room(*TWO_DOORS))))
