"""Learning from driving: the values, what is inferred from them, and the file that keeps them."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from driving_rig import (
    EAST,
    FAR_DOOR,
    NEAR_DOOR,
    TWO_DOORS,
    WEST,
    map_of,
    room,
    run,
    setup,
    used_near_door,
)

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.learning.attempts import Attempt, TripEnd
from gvf_nexting.planning.driving.learning.experience import IMAGINED
from gvf_nexting.planning.driving.learning.guide import RETRY_SHARE
from gvf_nexting.planning.driving.learning.memory import KIND, VERSION
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import State
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from gvf_nexting.sim.robot import Lidar
from gvf_nexting.sim.trips import drive, ticks
from gvf_nexting.sim.world import Barrier, Box, Disc, Drift, Obstacle, SlowPatch

CARPET = SlowPatch(Box(3.0, 0.0, 5.0, 2.5), 0.25)
DOOR = Obstacle(NEAR_DOOR)
QUICK = {"max_speed": 0.5, "control_rate": 10.0}


def teach(navigator, start, end, pace, times=1):
    """Tell it of straight trips, metre by metre, that took `pace` times as long as they should."""
    navigator.work()
    points = np.linspace(start, end, round(abs(end - start)) + 1)
    for _ in range(times):
        for here, there in pairwise(points):
            expected = abs(there - here) / navigator.settings.max_speed
            navigator._router.events.append(Attempt(here, there, pace * expected, expected, 0.0))
        navigator._router.events.append(TripEnd(end, 0.0))
    navigator.work()


def plans_near_door(navigator, start=WEST, goal=EAST):
    return navigator.plan(start, goal).points[:, 1].max() < 2.5


def door_world(**settings):
    """The other way is long, and the lidar sees the door only from close by."""
    world = room(*TWO_DOORS[:1], Box(3.9, 2.0, 4.1, 7.5), height=9.0)
    return setup(world, lidar=Lidar(beams=120, range_max=1.2), **QUICK | settings)


def cross(navigator, robot, shut, y=1.5):
    robot.world.features.clear()
    robot.world.add(DOOR if shut else SlowPatch(NEAR_DOOR, 1.0))
    robot.carry_to(WEST._replace(y=y))
    run(navigator, robot, 3.0)
    return drive(navigator, robot, EAST._replace(y=y))


def test_the_inferred_chance_of_a_shut_door_is_its_frequency_and_the_promise_is_the_mean():
    navigator, robot = door_world(memory=1e9)
    shut = [False, False, True, False] * 3
    results = [cross(navigator, robot, each) for each in shut]
    ((place, chance),) = navigator.hindrances().doors()
    assert abs(place - (4 + 1.5j)) < 0.7
    assert chance == pytest.approx(sum(shut) / (len(shut) + IMAGINED), abs=0.02)
    mean = np.mean([result.seconds for result in results])
    assert cross(navigator, robot, False).predicted == pytest.approx(mean, rel=0.1)


def test_a_door_that_is_mostly_shut_is_given_up_unless_it_is_seen_to_be_open():
    navigator, robot = door_world()
    first, *_, last = (cross(navigator, robot, shut=True, y=3.0) for _ in range(4))
    assert last.arrived and last.track[:, 1].min() > 2.8 > first.track[:, 1].min()
    robot.lidar = replace(robot.lidar, range_max=8.0)
    robot.world.remove(DOOR)
    robot.carry_to(WEST)
    run(navigator, robot, 3.0)
    assert drive(navigator, robot, EAST).predicted == pytest.approx(13, rel=0.1)


def test_a_door_is_learned_when_the_other_way_is_shorter_but_slower():
    navigator, robot = setup(room(*TWO_DOORS), lidar=Lidar(beams=120, range_max=1.2), **QUICK)
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=8.0, times=4)
    teach(navigator, 5 + 1.5j, 3 + 1.5j, pace=8.0, times=4)
    robot.world.add(Obstacle(FAR_DOOR))
    robot.carry_to(Pose(3.0, 5.5, 0.0))
    run(navigator, robot, 3.0)
    assert drive(navigator, robot, Pose(5.0, 0.5, 0.0)).arrived
    ((place, _),) = navigator.hindrances().doors()
    assert abs(place - (4 + 4j)) < 0.7


def test_changing_the_values_alone_changes_the_route(tmp_path):
    """Rewards and weights stay as they are. Q now says that the step ends back at the start."""
    navigator, _ = setup(room(*TWO_DOORS))
    teach(navigator, 3.5 + 1.5j, 4.5 + 1.5j, pace=1.5)
    navigator.save(path := tmp_path / "model.npz")
    assert plans_near_door(restarted(path, map_of(room(*TWO_DOORS))))
    saved = storage.load(path, KIND, VERSION)
    known = saved["places"][0]["experience"]
    q, v = known["q"], known["v"]
    for n, reward in zip(known["n_goals"], known["reward"], strict=True):
        q[:n] = reward + v[: n * n].reshape(n, n)[:, :2] @ [0.1, 0.9]
        q, v = q[n:], v[n * n :]
    storage.save(path, KIND, VERSION, saved)
    changed = restarted(path, map_of(room(*TWO_DOORS)))
    assert changed.hindrances().failure == pytest.approx(0.9)
    assert not plans_near_door(changed)


def test_a_ramp_that_is_slow_uphill_is_still_taken_downhill():
    navigator, robot = setup(room(*TWO_DOORS), start=EAST, **QUICK)
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=4.0, times=2)
    assert not plans_near_door(navigator)
    assert used_near_door(drive(navigator, robot, WEST))
    assert plans_near_door(navigator, EAST, WEST) and not plans_near_door(navigator)


def test_a_long_good_record_does_not_hide_a_new_carpet():
    navigator, _ = setup(room(*TWO_DOORS))
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=1.0, times=50)
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=4.0, times=2)
    assert not plans_near_door(navigator)


def test_a_robot_that_is_slow_everywhere_is_not_sent_exploring():
    navigator, _ = setup(room(*TWO_DOORS))
    teach(navigator, 1 + 1.5j, 7 + 1.5j, pace=1.6, times=10)
    assert plans_near_door(navigator)
    assert navigator.plan(WEST, EAST).times[-1] == pytest.approx(1.6 * 6 / 0.22, rel=0.15)


def test_of_many_goals_it_goes_to_the_soonest_by_learned_time():
    chosen = []
    for pace in 1.0, 4.0:
        navigator, robot = setup(room(*TWO_DOORS), start=Pose(2.5, 1.5, 0.0))
        teach(navigator, 3 + 1.5j, 5 + 1.5j, pace, times=2)
        navigator.set_goals(0.0, [(4.0, 2.8, None), (1.0, 5.5, None), (5.5, 1.5, 0.0), (99, 0, 0)])
        run(navigator, robot, 1.0)
        chosen.append(navigator.route.goal[:2])
    assert chosen == [(5.5, 1.5), (1.0, 5.5)]


def test_what_was_learned_holds_on_a_map_that_is_turned():
    turned = OccupancyMap(np.zeros((240, 240), np.int8), 0.05, (4.0, -7.0, np.pi / 4))
    navigator = Navigator()
    navigator.set_map(turned)
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=6.0, times=3)
    assert np.abs(navigator.plan(WEST, EAST).points[:, 1] - 1.5).max() > 0.8
    teach(navigator, 7 + 1.5j, 1 + 1.5j, pace=1.0)
    assert np.abs(navigator.plan(EAST, WEST).points[:, 1] - 1.5).max() < 0.1


def test_a_failure_is_learned_while_the_map_keeps_growing():
    navigator, robot = door_world()
    robot.world.add(DOOR)
    navigator.set_goal(0.0, *EAST)
    for tick, _ in enumerate(ticks(navigator, robot, 60.0)):
        if tick % 30 == 0:
            cells = np.pad(map_of(robot.world).cells, (tick // 30, 0), constant_values=UNKNOWN)
            navigator.set_map(OccupancyMap(cells, 0.05, (-tick / 600, -tick / 600, 0.0)))
    ((_, chance),) = navigator.hindrances().doors()
    assert chance == pytest.approx(1 / (1 + IMAGINED), abs=0.01)


def test_it_learns_with_no_map():
    navigator, robot = setup(room(*TWO_DOORS), CARPET, use_map=False, **QUICK)
    results = [drive(navigator, robot, goal) for goal in [EAST, WEST] * 3]
    assert all(result.arrived for result in results)
    assert used_near_door(results[0]) and not used_near_door(results[4])


@pytest.mark.parametrize(
    "feature", [CARPET, Drift(Box(2.0, 0.0, 6.0, 2.5), (0.0, 0.2)), Barrier(NEAR_DOOR)]
)
def test_practice_makes_trips_to_new_goals_faster_and_predictable(feature):
    navigator, robot = setup(room(*TWO_DOORS), feature, control_rate=10.0, memory=1e5)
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
    navigator, robot = setup(room(*TWO_DOORS), feature, **QUICK)
    assert not used_near_door([drive(navigator, robot, goal) for goal in (EAST, WEST) * 2][-1])
    robot.world.remove(feature)
    navigator._memory.experience.clock += 900.0  # of driving elsewhere
    results = [drive(navigator, robot, goal) for goal in [EAST, WEST] * 2]
    assert all(map(used_near_door, results))


def test_a_retry_is_paid_off_before_the_next():
    navigator, robot = setup(room(*TWO_DOORS), CARPET, **QUICK)
    *_, usual, _ = (drive(navigator, robot, goal) for goal in [EAST, WEST] * 3)
    experience = navigator._memory.experience
    experience.clock = max(experience.clock, experience.retry_after) + 900.0
    loss = drive(navigator, robot, EAST).seconds - usual.seconds
    assert loss > 2.0
    assert (experience.retry_after - experience.clock) * RETRY_SHARE == pytest.approx(loss, abs=2)


def test_a_wait_with_no_way_round_is_a_delay_and_not_a_failure():
    world = room(TWO_DOORS[0], Box(3.9, 2.0, 4.1, 6.0))
    navigator, robot = setup(world, DOOR, lidar=Lidar(beams=120, range_max=1.2), **QUICK)
    navigator.work()
    plain, waited = navigator.plan(WEST, EAST).times[-1], 0.0
    navigator.set_goal(0.0, *EAST)
    for _ in ticks(navigator, robot, 35.0):
        waited += 0.1 * (navigator.status.state is State.WAITING)
        if waited > 12.0 and world.features:
            world.remove(DOOR)
    assert navigator.status.state is State.ARRIVED and not navigator.hindrances().doors()
    delay = navigator.plan(WEST, EAST).times[-1] - plain
    assert delay == pytest.approx(waited / (1 + IMAGINED), rel=0.35)


def test_a_plan_with_no_margin_cannot_slip_past_slow_ground_along_a_wall():
    navigator, _ = setup(room(*TWO_DOORS))
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=4.0, times=2)
    router = navigator._router
    route = router._route(router._layers.tight, (EAST,), WEST, np.empty((0, 2)))
    assert route.points[:, 1].max() > 3.5


def test_slow_ground_says_nothing_of_the_floor_behind_a_wall():
    navigator, _ = setup(room(Box(1.5, 1.95, 6.5, 2.05)))
    teach(navigator, 3 + 1.5j, 5 + 1.5j, pace=4.0)
    places, _ = navigator.pace_map()
    assert 1.0 < places[:, 1].max() < 2.0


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
    return slowdown[np.linalg.norm(points - (4.0, 1.5), axis=1) < 0.6].max(initial=1.0) > 2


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


def test_saving_before_the_map_arrives_loses_nothing(saved):
    before = storage.load(saved, KIND, VERSION)
    Navigator(PlannerSettings(model_file=str(saved))).save()
    np.testing.assert_equal(storage.load(saved, KIND, VERSION), before)


def test_a_damaged_file_is_refused_by_name(saved, saved_bytes):
    saved.write_bytes(saved_bytes[:1000])
    with pytest.raises(NextingError, match=saved.name):
        Navigator(PlannerSettings(model_file=str(saved)))


@pytest.mark.parametrize("version", [1, 3, 4])
def test_a_stored_file_still_keeps_the_robot_off_its_carpet(version, tmp_path):
    stored = Path(__file__).parents[2] / "stored" / f"planner-model-{version}.npz"
    Navigator(PlannerSettings(model_file=str(stored))).save(path := tmp_path / "model.npz")
    navigator, robot = setup(room(*TWO_DOORS), CARPET, model_file=str(path), control_rate=10.0)
    assert not any(used_near_door(drive(navigator, robot, goal)) for goal in (EAST, WEST))
    assert knows_the_carpet(navigator)
