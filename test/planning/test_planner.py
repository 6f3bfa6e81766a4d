import math

import numpy as np
import pytest
from plain_grid import along, pick, random_grid, room_at, shortest

from gvf_nexting import NextingError, NoPath, Planner
from gvf_nexting.planning import planner as planner_module
from gvf_nexting.planning.failures import (
    GoalBlocked,
    GoalOffMap,
    StartBlocked,
    StartOffMap,
    Unreachable,
)
from gvf_nexting.planning.grid.cost_field import CostField
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap


def outcome(planner, start, goal):
    try:
        plan = planner.plan(start, goal)
    except NoPath as error:
        return type(error)
    return plan.points.tolist(), plan.times.tolist()


def two_rooms(door):
    free = np.ones((40, 60), bool)
    free[:, 30] = False
    free[20 : 20 + door, 30] = True
    return free


@pytest.mark.parametrize("seed", range(30))
def test_plans_are_safe_and_no_longer_than_the_shortest_path(seed):
    free, rng = random_grid(seed)
    planner = Planner.from_grid(free, speed=2.0)
    rows, cols, points = pick(rng, free, 12)
    lengths = shortest(free, (rows[0], cols[0]))
    np.testing.assert_allclose(planner.travel_times(points[0]), lengths / 2, rtol=2e-5)
    for start, length in zip(points, lengths[rows, cols], strict=True):
        if length == math.inf:
            assert outcome(planner, start, points[0]) is Unreachable
            continue
        plan = planner.plan(start, points[0])
        legs = np.linalg.norm(np.diff(plan.points, axis=0), axis=1)
        assert plan.points[[0, -1]].tolist() == [start.tolist(), points[0].tolist()]
        assert plan.length <= length + 1e-9
        assert plan.length == pytest.approx(legs.sum()) == pytest.approx(2 * plan.eta)
        assert ((legs > 0) & (legs <= 1 + 1e-9)).all()
        assert room_at(along(plan.points), free).min() >= 0.5 - 1e-6


@pytest.mark.parametrize("seed", range(1, 30))
def test_the_robot_keeps_its_radius_all_along_the_plan(seed):
    free, rng = random_grid(seed)
    free |= (seed % 3 == 0) & (rng.random(free.shape) < 0.9)
    radius = rng.uniform(0.3, 2.2)
    planner = Planner.from_grid(free, 1.0, radius, clearance=rng.choice([0, 2.0]))
    room = room_at(np.argwhere(np.ones_like(free))[:, ::-1] + 0.5, free).reshape(free.shape)
    assert (planner.passable == (room > radius)).all()
    cap = radius + planner.clearance
    np.testing.assert_allclose(planner.obstacle_distance.clip(0, cap), room.clip(0, cap), 1e-6)
    rows, cols, points = pick(rng, room > radius, 8)
    reachable = np.isfinite(shortest(room > radius, (rows[0], cols[0])))
    for start in points[reachable[rows, cols]]:
        assert room_at(along(planner.plan(start, points[0]).points), free).min() > radius - 1e-6


@pytest.mark.parametrize("seed", range(12))
def test_ends_anywhere_in_a_cell_never_cross_an_obstacle(seed):
    free, rng = random_grid(seed)
    planner = Planner.from_grid(free)
    rows, cols, points = pick(rng, free, 15)
    points += rng.uniform(-0.499, 0.499, points.shape)
    for start in points[np.isfinite(shortest(free, (rows[0], cols[0])))[rows, cols]]:
        plan = planner.plan(start, points[0])
        assert plan.points[[0, -1]].tolist() == [start.tolist(), points[0].tolist()]
        assert room_at(along(plan.points), free).min() > 0


def test_open_space_gets_a_straight_line_and_a_corner_a_curve():
    free = np.ones((300, 300), bool)
    free[:150, 100:200] = False
    planner = Planner.from_grid(free, 0.05, 0.2, 0.3)
    assert planner.plan((1, 9), (14, 13.3)).length == pytest.approx(math.hypot(13, 4.3))
    plan = planner.plan((1, 1), (14, 2))
    legs = np.diff(plan.points, axis=0) @ [1, 1j]
    assert np.degrees(np.abs(np.angle(legs[1:] / legs[:-1]))).max() < 25
    assert (
        room_at(plan.points[::2] / 0.05, free).min() * 0.05 > 0.38
    )  # clearance, where it is cheap


def test_clearance_does_not_close_a_door():
    plan = Planner.from_grid(two_rooms(door=5), 1.0, 2.0, 10.0).plan((10, 22.5), (50, 22.5))
    assert plan.length < 42


@pytest.mark.parametrize("seed", range(9))
def test_paces_in_each_direction_set_the_travel_times(seed):
    free, rng = random_grid(seed)
    pace = np.ones((*free.shape, 8))
    paced = np.nonzero(rng.random(free.shape) < 0.4)
    pace[paced] = rng.choice([0.5, 1, 3, 200], (len(paced[0]), 8))
    planner = Planner.from_grid(free, speed=1.0)
    planner.set_pace(*paced, pace[paced])
    rows, cols, points = pick(rng, free, 1)
    expected = shortest(free, (rows[0], cols[0]), pace)
    np.testing.assert_allclose(planner.travel_times(points[0]), expected, rtol=7e-3)


def test_a_plan_skirts_a_slow_patch_or_pays_for_it():
    planner = Planner.from_grid(np.ones((40, 60), bool), speed=1.0)
    rows, cols = np.mgrid[10:30, 20:40]
    planner.set_pace(rows, cols, 5.0)
    detour = planner.plan((5.5, 20.5), (55.5, 20.5))
    assert 52 < detour.length == pytest.approx(detour.eta)
    rows, cols = np.mgrid[:40, 20:40]
    planner.set_pace(rows, cols, np.tile([3.0, 3, 1, 1, 1, 1, 1, 3], (rows.size, 1)))
    assert planner.plan((5.5, 20.5), (55.5, 20.5)).eta == pytest.approx(90, abs=1)
    assert planner.plan((55.5, 20.5), (5.5, 20.5)).eta == pytest.approx(50)


@pytest.mark.parametrize("seed", range(24))
def test_repairs_give_the_same_plans_as_starting_afresh(seed):
    free, rng = random_grid(seed, largest=90)
    options = {"robot_radius": (seed % 3 > 0) * 0.8, "clearance": seed % 2 * 2.0}
    planner = Planner.from_grid(free, **options)
    goals, paces = pick(rng, planner.passable, 2)[2], ([], [], 1.0)
    for _ in range(25):
        rows, cols, _ = pick(rng, free if rng.random() < 0.5 else ~free, rng.integers(1, 4))
        if rng.random() < 0.3:
            planner.set_pace(*(paces := (rows, cols, rng.uniform(0.3, 9, (len(rows), 8)))))
        else:
            free[rows, cols] ^= True
            planner.update(rows, cols, ~free[rows, cols])
        fresh = Planner.from_grid(free, **options)
        fresh.set_pace(*paces)
        assert (planner.obstacle_distance == fresh.obstacle_distance).all()
        goal = rng.choice(goals)
        for start in pick(rng, free, 2)[2]:
            assert outcome(planner, start, goal) == outcome(fresh, start, goal)


def test_a_door_that_closes_and_opens_again():
    planner = Planner.from_grid(two_rooms(door=1))
    trip = (28.5, 5.5), (55.5, 5.5)
    before = outcome(planner, *trip)
    planner.update([20], [30], OCCUPIED)
    assert outcome(planner, *trip) is Unreachable
    planner.update([20], [30], FREE)
    assert outcome(planner, *trip) == before


def test_known_goals_and_small_changes_need_no_new_field(monkeypatch):
    restarts = []
    restart = CostField._restart
    monkeypatch.setattr(CostField, "_restart", lambda self: restarts.append(restart(self)))
    monkeypatch.setattr(planner_module, "CACHE_BYTES", 2 * 4 * 42 * 62)
    planner = Planner.from_grid(two_rooms(door=3))
    for goal in (55, 5), (40, 5), (55, 5):
        planner.plan((1, 1), goal)
    planner.update([3, 3], [3, 4], True)
    planner.plan((2, 2), (55, 5))
    assert len(restarts) == 2
    for goal in (45, 5), (55, 5), (40, 5):  # the third goal displaces the least recently used
        planner.plan((1, 1), goal)
    assert len(restarts) == 4


@pytest.mark.parametrize("seed", [1, 4, 7, 10, 13, 16])
def test_a_start_in_the_inflated_zone_gets_a_way_out(seed):
    free, rng = random_grid(seed, largest=60)
    planner = Planner.from_grid(free, 1.0, 2.0)
    goal, escapes = pick(rng, planner.passable, 1)[2][0], 0
    for start in pick(rng, free & ~planner.passable, 20)[2]:
        if outcome(planner, start, goal) not in (StartBlocked, Unreachable):
            room = room_at(along(planner.plan(start, goal).points), free)
            assert room.min() >= room[0] - 1e-6
            assert (room[np.argmax(room > 2) :] > 2 - 1e-6).mean() > 0.9
            escapes += 1
    assert escapes >= 10


def test_the_way_out_does_not_lead_through_a_gap_that_is_too_narrow():
    planner = Planner.from_grid(two_rooms(door=3), 1.0, 3.0)
    assert planner.plan((29.5, 21.5), (10, 10)).length < 25
    assert outcome(planner, (29.5, 21.5), (50, 10)) is Unreachable


def test_a_diagonal_wall_one_cell_thick_is_sealed():
    assert outcome(Planner.from_grid(~np.eye(9, dtype=bool)), (7, 1), (1, 7)) is Unreachable


def test_a_goal_in_the_cell_of_the_start():
    planner = Planner.from_grid(np.ones((1, 1), bool))
    assert planner.plan((0.2, 0.2), (0.5, 0.6)).length == pytest.approx(0.5)
    assert planner.plan((0.2, 0.2), (0.2, 0.2)).eta == 0
    assert planner.plan((0.2, 0.2), (0.21, 0.2)).length == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("start", "goal", "error", "words"),
    [
        ((-0.1, 5), (5, 5), StartOffMap, "x from 0 to 60"),
        ((math.nan, 5), (5, 5), StartOffMap, "nan"),
        ((5, 5), (5, 40), GoalOffMap, "y from 0 to 40"),
        ((30.5, 5), (5, 5), StartBlocked, "in an obstacle"),
        ((5, 5), (30.5, 5), GoalBlocked, "in an obstacle"),
        ((5, 5), (29.5, 5), GoalBlocked, "0.5 m from an obstacle"),
        ((5, 5), (50, 5), Unreachable, "radius 1 m"),
        ((5, 5, 0), (5, 5), NextingError, "two numbers"),
    ],
)
def test_each_failure_has_its_own_error(start, goal, error, words):
    with pytest.raises(error, match=words):
        Planner.from_grid(two_rooms(door=1), 1.0, 1.0).plan(start, goal)


def test_a_goal_with_no_room_moves_within_the_tolerance():
    planner = Planner.from_grid(two_rooms(door=1), 1.0, 1.0)
    assert planner.plan((5, 5), (29.5, 5.5), tolerance=1.2).points[-1].tolist() == [28.5, 5.5]
    with pytest.raises(GoalBlocked):
        planner.plan((5, 5), (29.5, 5.5), tolerance=0.9)


def test_unknown_space_is_closed_unless_it_is_allowed():
    occupancy = OccupancyMap(np.where(two_rooms(door=0), FREE, UNKNOWN).astype(np.int8), 1.0)
    assert outcome(Planner(occupancy), (5, 5), (50, 5)) is Unreachable
    with pytest.raises(GoalBlocked, match="allow_unknown"):
        Planner(occupancy).plan((5, 5), (30.5, 5))
    assert Planner(occupancy, allow_unknown=True).plan((5, 5), (50, 5)).length == pytest.approx(45)


def test_a_turned_and_shifted_map_turns_and_shifts_its_plans():
    free = two_rooms(door=2)
    plain = Planner.from_grid(free).plan((5.5, 5.5), (50.5, 8.5))
    planner = Planner.from_grid(free, 0.5, origin=(10, -3, math.pi / 2))
    expected = plain.points[:, ::-1] * (-0.5, 0.5) + (10, -3)
    np.testing.assert_allclose(planner.plan(expected[0], expected[-1]).points, expected, atol=1e-9)
    assert planner.map.cell_of(expected[-1]) == (8, 50)
    np.testing.assert_allclose(planner.map.centre_of(8, 50), expected[-1])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda free: Planner.from_grid(free, 0), "resolution"),
        (lambda free: Planner.from_grid(free, 1, -1), "robot_radius"),
        (lambda free: Planner.from_grid(free, speed=0), "speed"),
        (lambda free: Planner.from_grid(free, max_regions=0), "max_regions"),
        (lambda free: Planner.from_grid(free[0]), "2-D"),
        (lambda free: Planner.from_grid(free[:0]), "0 cells"),
        (lambda free: Planner.from_grid(free * 100), "boolean"),
        (lambda free: Planner.from_grid(np.broadcast_to(True, (9000, 9000))), "crop"),
        (lambda free: Planner.from_grid(free).update([-1], [0], True), "rows and cols"),
        (lambda free: Planner.from_grid(free).update([1], [0], 7), "states"),
        (lambda free: Planner.from_grid(free).set_pace([1], [0], math.nan), "pace"),
        (lambda free: Planner.from_grid(free).eta([(1, 2, 3)], [(1, 2)]), "starts"),
        (lambda free: Planner.from_grid(free).best_goal((1, 1), [(1, 2)], [1, 2]), "rewards"),
    ],
)
def test_bad_arguments_are_named(mistake, words):
    with pytest.raises(NextingError, match=words):
        mistake(np.ones((4, 4), bool))


@pytest.mark.parametrize("name", ["den312d", "room-64-64-8"])
def test_no_plan_is_longer_than_the_moving_ai_optimum(shared_data, name):
    folder = shared_data / "maps" / name
    planner = Planner.from_map(folder / f"{name}.map", robot_radius=0, clearance=0)
    for row in np.loadtxt(next(folder.glob("*.scen")), skiprows=1, usecols=range(4, 9)):
        assert planner.plan(row[:2] + 0.5, row[2:4] + 0.5).length <= row[4] + 1e-6
