import math

import numpy as np
import pytest
from plain_grid import pick, random_grid, shortest
from scipy.sparse import random as random_sparse
from scipy.sparse.csgraph import dijkstra

from gvf_nexting import Planner
from gvf_nexting.planning.failures import StartBlocked, Unreachable
from gvf_nexting.planning.grid.all_goals import AllGoals


def estimates_and_truths(planner, free, rng, pace=None):
    rows, cols, points = pick(rng, free, 150)
    truths = [shortest(free, (rows[goal], cols[goal]), pace)[rows, cols] for goal in range(3)]
    return planner.eta(points, points[:3]), np.transpose(truths)


@pytest.mark.parametrize("seed", range(3))
def test_the_table_agrees_with_dijkstra_on_directed_graphs(seed):
    graph = random_sparse(300, 300, 0.008, "csr", random_state=seed)
    graph.data = np.ceil(graph.data * 10 ** (2 * seed + 1))
    table = AllGoals((*map(np.int64, (graph.indptr, graph.indices)), np.uint32(graph.data)))
    itself = np.arange(301), np.arange(300), np.zeros(300, np.uint32)
    expected = dijkstra(graph.T)
    assert np.isinf(expected).any()
    resolution = expected[np.isfinite(expected)].max() / 65534
    np.testing.assert_allclose(table.between(itself, itself), expected, atol=resolution)


@pytest.mark.parametrize("seed", range(6))
def test_a_small_map_gets_exact_times(seed):
    free, rng = random_grid(seed)
    estimates, truths = estimates_and_truths(Planner.from_grid(free, speed=1.0), free, rng)
    np.testing.assert_allclose(estimates, truths, rtol=1e-3)


@pytest.mark.parametrize("seed", range(18))
def test_coarse_regions_keep_every_connection_and_invent_none(seed):
    free, rng = random_grid(seed, largest=110)
    limit = (1, 12, 60, 150, 200)[seed % 5]
    planner = Planner.from_grid(free, speed=1.0, max_regions=limit)
    estimates, truths = estimates_and_truths(planner, free, rng)
    assert len(planner.regions.centres) <= limit
    assert (np.isfinite(estimates) == np.isfinite(truths)).all()
    apart = np.isfinite(truths) & (truths > 0)
    errors = estimates[apart] / truths[apart] - 1
    assert errors.min() > -1e-3
    assert errors.mean() < 0.03


def test_times_follow_a_drift():
    free = np.ones((50, 50), bool)
    pace = np.broadcast_to(1.5 + np.cos(np.arange(8) * np.pi / 4), (50, 50, 8))
    planner = Planner.from_grid(free, speed=1.0, max_regions=100)
    planner.set_pace(*free.nonzero(), pace[free])
    estimates, truths = estimates_and_truths(planner, free, np.random.default_rng(0), pace)
    assert np.abs(estimates - truths).mean() < 0.03 * truths.mean()


@pytest.mark.parametrize("seed", range(9))
def test_repaired_regions_give_the_same_times_as_fresh_ones(seed):
    free, rng = random_grid(seed, largest=120)
    planner = Planner.from_grid(free, max_regions=300)
    points = pick(rng, free, 30)[2]
    for _ in range(8):
        fresh = Planner.from_grid(free, max_regions=300)
        assert (planner.eta(points, points) == fresh.eta(points, points)).all()
        row, col = rng.integers(0, np.subtract(free.shape, 3))
        rows, cols = np.mgrid[row : row + 3, col : col + 3]
        free[rows, cols] ^= True
        planner.update(rows, cols, ~free[rows, cols])


def test_eta_is_infinite_exactly_where_there_is_no_plan():
    free = np.ones((30, 30), bool)
    free[:, 15] = False
    planner = Planner.from_grid(free, 1.0, 2.0, speed=1.0)
    places = [(5.5, 5.5), (14.5, 5.5), (15.5, 5.5), (-1, 5), (25.5, 5.5)]
    expected = np.full((5, 5), math.inf)
    expected[0, 0], expected[1, 0], expected[4, 4] = 0, 9, 0
    np.testing.assert_allclose(planner.eta(places, places), expected, rtol=1e-3)
    assert planner.eta([], places).shape == (0, 5)
    assert Planner.from_grid(np.zeros((3, 3), bool)).eta((1, 1), (1, 1)) == math.inf


def test_the_best_goal_weighs_reward_against_travel_time():
    free = np.ones((30, 60), bool)
    free[:25, 12] = free[:, 50] = False
    planner = Planner.from_grid(free, speed=1.0)
    behind_the_wall, nearby, sealed = (14, 2), (2, 12), (55, 5)
    goals = [behind_the_wall, nearby, sealed]
    assert planner.best_goal((10, 2), goals) == 1
    assert planner.best_goal((10, 2), goals, [30, 0, 1000]) == 1
    assert planner.best_goal((10, 2), goals, [40, 0, 1000]) == 0
    with pytest.raises(Unreachable):
        planner.best_goal((10, 2), [sealed])
    with pytest.raises(StartBlocked):
        planner.best_goal((12.5, 2), goals)
