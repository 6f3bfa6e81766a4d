"""The world value function that keeps values for nearby goals only."""

import numpy as np
import pytest

from gvf_nexting import WorldValueFunction
from gvf_nexting.planning.world.local import LocalWorldValues

SIZE, DOOR, BACK = 20, 2 * 3, 16  # a ring, whose step from 3 to 4 may end back at 16
OPEN = np.zeros(2 * SIZE, bool)


def ring(inference=True):
    targets = (np.arange(SIZE)[:, None] + [1, -1]) % SIZE
    return LocalWorldValues(targets, np.ones((SIZE, 2)), inference)


def tried(wvf, shut):
    for count, is_shut in enumerate(shut, 1):
        wvf.observe([(DOOR, -7.0, BACK, count) if is_shut else (DOOR, -1.0, 4, count)])
    return wvf


def way(wvf, start, goal):
    costs = wvf.step_costs({goal: 0.0}, OPEN)
    route = wvf.route(start, {goal: 0.0}, costs)
    return wvf.targets[route].tolist(), costs[route].sum()


@pytest.mark.parametrize("chance", [0.2, 0.9])
def test_it_infers_and_plans_as_the_full_table_does(chance):
    shut = np.random.default_rng(0).random(60) < chance
    local, full = tried(ring(), shut), WorldValueFunction(SIZE, 2)
    for pair in np.delete(np.arange(2 * SIZE), DOOR):
        full.observe(*divmod(pair, 2), -1.0, local.targets[pair])
    for is_shut in shut:
        full.observe(3, 0, -7.0 if is_shut else -1.0, BACK if is_shut else 4)
    _, successors, chances = local.inferred[DOOR]
    inferred = dict(zip(successors.tolist(), chances, strict=True))
    assert inferred == pytest.approx({BACK: shut.mean(), 4: 1 - shut.mean()})
    assert inferred == pytest.approx(full.transitions(3, 0))
    for goal in 5, 6, 8:
        assert way(local, 0, goal)[1] == pytest.approx(-full.value(0, goal), rel=0.01)


def test_a_failure_that_ends_near_the_goal_is_not_sought_out():
    wvf = ring()
    wvf.observe([(DOOR, -1.0, BACK, 1)])
    assert way(wvf, 3, BACK) == ([2, 1, 0, 19, 18, 17, 16], 7)


def test_with_no_inference_a_failure_is_charged_the_whole_way_to_its_target():
    shut = [False, False, True, False]
    assert way(tried(ring(), shut), 0, 8)[1] == pytest.approx(3 + 0.75 * 5 + 0.25 * (7 + 8))
    assert way(tried(ring(inference=False), shut), 0, 8)[1] == pytest.approx(3 + 4.5 + 4)
