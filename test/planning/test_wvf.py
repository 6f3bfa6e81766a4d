import itertools
from dataclasses import replace
from pathlib import Path

import finite_worlds as worlds
import gymnasium
import numpy as np
import pytest
from finite_worlds import inferred_transitions

from gvf_nexting import NextingError, NoPath, WorldValueFunction
from gvf_nexting.common import storage

STORED = Path(__file__).parents[1] / "stored"


def trained(world, steps, seed=0):
    wvf, counts = WorldValueFunction(*world.shape, seed), np.zeros_like(world.transitions)
    for step in itertools.islice(worlds.wander(world, wvf, seed), steps):
        counts[step] += 1
    return wvf, counts


def values(wvf):
    states = range(wvf.n_states)
    return np.array([[wvf.value(state, goal) for state in states] for goal in states])


def value_iteration(p, rewards, goal_rewards):
    stop = np.array([goal_rewards.get(state, -1e4) for state in range(len(p))])
    v = stop
    for _ in range(3000):
        v = np.maximum(stop, (rewards + p @ v).max(axis=1))
    return v


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("build", "steps_per_pair"),
    [
        (worlds.four_rooms, 1.68),
        (worlds.maze, 1.7),
        (lambda seed: worlds.with_shuffled_actions(worlds.maze(seed, loops=0.3), seed), 1.7),
        (lambda seed: worlds.with_unequal_rewards(worlds.maze(seed, loops=0.3), seed), 1.7),
        (worlds.one_way, 3),
    ],
)
def test_it_masters_every_goal_and_infers_every_successor(build, steps_per_pair, seed):
    world = build(seed)
    wvf, _ = trained(world, int(steps_per_pair * world.successors.size), seed)
    np.testing.assert_allclose(values(wvf), world.optimal_values)
    np.testing.assert_array_equal(inferred_transitions(wvf), world.transitions)
    best = world.best_actions()
    for goal, state in np.ndindex(best.shape[:2]):
        action = wvf.action(state, goal)
        assert action is None if state == goal else best[goal, state, action]


def test_under_slip_it_infers_what_counting_would_and_is_nearly_optimal():
    world = replace(worlds.four_rooms(1002), slip=0.2)
    wvf, counts = trained(world, 10_000, seed=1002)
    np.testing.assert_allclose(
        inferred_transitions(wvf), counts / counts.sum(2, keepdims=True), atol=1e-8
    )
    cost = sum(world.policy_values(wvf.q(g).argmax(axis=1), g).sum() for g in range(104))
    assert 1 <= cost / world.optimal_values.sum() < 1.025


@pytest.mark.parametrize("seed", range(6))
def test_in_any_world_its_answers_are_optimal_for_its_experience(seed):
    random = np.random.default_rng(seed)
    p = random.dirichlet(np.full(9, 0.4), (9, 2))
    wvf, counts, paid = WorldValueFunction(9, 2), np.zeros_like(p), np.zeros((9, 2))
    for t in range(500):  # from anywhere, with noisy rewards that outgrow the first R_MIN
        pair, reward = (random.integers(9), random.integers(2)), -random.uniform(0.01, 1 + t) / 100
        successor = random.choice(9, p=p[pair])
        wvf.observe(*pair, reward, successor)
        counts[pair][successor] += 1
        paid[pair] += reward
    seen, rewards = counts / counts.sum(2, keepdims=True), paid / counts.sum(2)
    np.testing.assert_allclose(inferred_transitions(wvf), seen, atol=1e-8)
    assert wvf.reward(3, 1) == pytest.approx(rewards[3, 1])
    for goal_rewards in [{4: 0.0}, {1: 3.0, 7: 2.0, 8: -20.0}]:
        task, expected = wvf.for_task(goal_rewards), value_iteration(seen, rewards, goal_rewards)
        np.testing.assert_allclose([task.value(s) for s in range(9)], expected, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_unit_of_reward_does_not_matter(scale):
    world = replace(worlds.maze(0, rooms=3), slip=0.2)
    world = replace(world, rewards=world.rewards * scale)
    wvf, counts = trained(world, 1500)
    np.testing.assert_allclose(
        inferred_transitions(wvf), counts / counts.sum(2, keepdims=True), atol=1e-8
    )
    assert values(wvf).sum() == pytest.approx(world.optimal_values.sum(), rel=0.15)


def test_a_new_task_takes_the_best_goal_and_stops_there():
    world = worlds.with_unequal_rewards(worlds.maze(3, rooms=4, loops=0.3), 3)
    goal_rewards = {0: 5.0, 9: 1.0, 20: -50.0}
    task = trained(world, 300)[0].for_task(goal_rewards)
    for start, best in enumerate(value_iteration(world.transitions, world.rewards, goal_rewards)):
        state, total = start, 0.0
        while (action := task.action(state)) is not None:
            state, total = world.successors[state, action], total + world.rewards[state, action]
        assert total + goal_rewards[state] == pytest.approx(best) == task.value(start)


def test_a_gamble_between_two_goals_is_worth_their_mean():
    wvf = WorldValueFunction(3, 1)
    wvf.observe(0, 0, -1, 1)
    wvf.observe(0, 0, -1, 2)
    assert wvf.for_task({1: 4, 2: 8}).value(0) == pytest.approx(5)
    assert wvf.value(0, 1) == pytest.approx(-1 + wvf.r_min / 2)


def test_a_short_cut_is_given_up_once_it_has_led_into_a_trap():
    wvf = WorldValueFunction(4, 2)
    for state, action, reward, successor in [(0, 1, -1, 1), (1, 0, -1, 0), (1, 1, -30, 2)]:
        wvf.observe(state, action, reward, successor)
    for _ in range(50):
        wvf.observe(0, 0, -1, 2)
    assert (wvf.action(0, 2), wvf.value(1, 2)) == (0, -2)
    wvf.observe(0, 0, -1, 3)
    assert (wvf.action(0, 2), wvf.action(1, 2), wvf.value(0, 2)) == (1, 1, -31)
    assert wvf.value(3, 2) == -np.inf


def test_terminal_transitions_give_the_posters_form():
    wvf, right, done = WorldValueFunction(3, 2), 0, 1
    for state in range(3):
        wvf.observe(state, right, -1, min(state + 1, 2))
    wvf.observe(0, done, -0.5, terminal=True)
    wvf.observe(2, done, 10, 2, terminal=True)
    assert wvf.goal_buffer == {0: -0.5, 2: 10}
    assert wvf.q(2).tolist() == [[8, wvf.r_min], [9, -np.inf], [9, 10]]
    assert (wvf.action(0, 0), wvf.value(0, 0), wvf.transitions(2, done)) == (done, -0.5, {})
    task = wvf.for_task()
    assert [(task.action(s), task.value(s)) for s in range(3)] == [(0, 8), (0, 9), (done, 10)]
    assert wvf.for_task({0: 3, 2: 4}).action(0) == done
    with pytest.raises(NextingError, match="terminal once"):
        wvf.observe(2, done, -1, 0)


@pytest.mark.parametrize(("step", "hole"), [(0, 0), (0, -1), (-0.01, 0)])
def test_chance_endings_and_rewards_of_zero_are_taken_as_gymnasium_gives_them(step, hole):
    env = gymnasium.make("FrozenLake-v1").unwrapped
    wvf, p, paid = WorldValueFunction(16, 4), np.zeros((16, 4, 16)), np.zeros((16, 4))
    for state, action in np.ndindex(16, 4):
        for chance, successor, won, ended in env.P[state][action]:
            if env.desc.flat[state] in b"SF":
                reward = won or (hole if ended else step)
                wvf.observe(state, action, reward, successor, terminal=ended)
                p[state, action, successor] += chance
                paid[state, action] += chance * reward
    v = np.zeros(16)
    for _ in range(3000):
        v = (paid + p @ v).max(axis=1)
    frozen, task = np.flatnonzero(p.any(axis=(1, 2))), wvf.for_task()
    np.testing.assert_allclose([task.value(state) for state in frozen], v[frozen], atol=1e-3)
    np.testing.assert_allclose(inferred_transitions(wvf), p, atol=1e-4)
    assert wvf.goal_buffer == {5: 0, 7: 0, 11: 0, 12: 0, 15: 1}
    with pytest.raises(NextingError, match="state 1 was terminal once"):
        wvf.observe(0, 0, 0, 1, terminal=True)


def test_heading_for_an_unknown_goal_explores_until_it_is_found():
    world, wvf, state = worlds.maze(1), WorldValueFunction(97, 4), 0
    assert wvf.value(0, 50) == -np.inf and np.isnan(wvf.reward(0, 0))
    with pytest.raises(NoPath):
        wvf.rollout(0, 50)
    for _ in range(700):
        if (action := wvf.action(state, 50)) is not None:
            wvf.observe(state, action, -1, state := world.successors[state, action])
    assert state == 50


def test_imagined_rollouts_cost_what_the_values_say():
    world = replace(worlds.maze(2, rooms=3), slip=0.2)
    wvf, _ = trained(world, 1000)
    trips = [wvf.rollout(0, 9, seed) for seed in range(200)]
    assert all(trip[0] == 0 and trip[-1] == 9 for trip in trips)
    assert np.mean([-0.1 * (len(t) - 1) for t in trips]) == pytest.approx(wvf.value(0, 9), rel=0.1)


def test_asking_and_saving_change_nothing(tmp_path):
    world = replace(worlds.maze(4, rooms=3, loops=0.3), slip=0.2)
    quiet, asked = trained(world, 400)[0], trained(world, 400)[0]
    values(asked), inferred_transitions(asked)
    asked.save(tmp_path / "wvf")
    twins = [quiet, asked, WorldValueFunction.load(tmp_path / "wvf")]
    steps = [list(itertools.islice(worlds.wander(world, twin, 1), 100)) for twin in twins]
    assert steps[0] == steps[1] == steps[2]
    np.testing.assert_allclose(values(twins[2]), values(quiet), rtol=1e-6)


def test_the_first_file_format_still_opens():
    wvf = WorldValueFunction.load(STORED / "wvf-1.npz")
    assert wvf.transitions(0, 0) == pytest.approx({0: 0.25, 1: 0.75})
    assert wvf.for_task().value(0) == pytest.approx(10 - 2 - 4 / 3)


def test_a_file_with_the_wrong_contents_is_refused(tmp_path):
    state = storage.load(STORED / "wvf-1.npz", "world value function", 1)
    for wrong in [{}, state | {"q": state["q"][1:]}]:
        storage.save(tmp_path / "wvf", "world value function", 1, wrong)
        with pytest.raises(NextingError, match="restore it"):
            WorldValueFunction.load(tmp_path / "wvf")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: WorldValueFunction(0, 4), "above 0"),
        (lambda w: WorldValueFunction(10.0, 4), "whole numbers"),
        (lambda w: WorldValueFunction(10**6, 4), "limit"),
        (lambda w: WorldValueFunction(2, 10**6), "limit"),
        (lambda w: WorldValueFunction(2, 2, seed=-1), "seed"),
        (lambda w: w.observe(-1, 0, -1, 0), "state must"),
        (lambda w: w.observe(0, 2, -1, 0), "action must"),
        (lambda w: w.observe(0, 0, -1, 1.5), "next_state must"),
        (lambda w: w.observe(0, 0, -1), "next_state must"),
        (lambda w: w.observe(0, 0, 1, 1), "negative"),
        (lambda w: w.observe(0, 0, np.nan, 1), "finite"),
        (lambda w: w.observe(0, 0, "-1", 1), "finite"),
        (lambda w: w.action(0, 3), "goal must"),
        (lambda w: w.for_task({}), "needs"),
        (lambda w: w.for_task([1]), "needs"),
        (lambda w: w.for_task({1: np.inf}), "finite"),
        (lambda w: w.for_task({1: 1e20}), "rounding"),
        (lambda w: w.for_task({1: 1}).action(7), "state must"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(mistake, message):
    wvf = WorldValueFunction(3, 2)
    wvf.observe(0, 0, -1, 1)
    with pytest.raises(NextingError, match=message):
        mistake(wvf)
    assert (wvf.value(0, 1), wvf.transitions(0, 0)) == (-1, {1: 1})
