"""How much experience WorldValueFunction needs, how right it is, and what it costs.

python benchmarks/wvf.py
"""

import argparse
import time
import tracemalloc
from dataclasses import replace

import finite_worlds as worlds
import numpy as np

from gvf_nexting import WorldValueFunction
from gvf_nexting.papers.output import table

WORLDS = {
    "Four Rooms": worlds.four_rooms,
    "maze": worlds.maze,
    "maze with loops": lambda seed: worlds.maze(seed, loops=0.3),
    "maze, actions shuffled per state": lambda seed: worlds.with_shuffled_actions(
        worlds.maze(seed, loops=0.1), seed
    ),
    "maze, rewards from −0.1 to −10": lambda seed: worlds.with_unequal_rewards(
        worlds.maze(seed, loops=0.3), seed
    ),
    "one-way graph, rewards likewise": worlds.one_way,
}
SLIP, SLIP_STEPS, CHECK_EVERY = 0.2, 10_000, 5


def policies(wvf):
    return np.array([wvf.q(goal).argmax(axis=1) for goal in range(wvf.n_states)])


def until_mastery(world, seed):
    """Real steps per pair until every value is optimal, and wrong successors along the way."""
    wvf, wrong = WorldValueFunction(*world.shape, seed), 0

    def is_mastered(goal):
        right = np.isclose(wvf.q(goal).max(axis=1), world.optimal_values[goal])
        return np.delete(right, goal).all()

    for steps, (state, action, _) in enumerate(worlds.wander(world, wvf, seed), 1):
        wrong += wvf.transitions(state, action) != {world.successors[state, action]: 1}
        if steps % CHECK_EVERY == 0 and all(is_mastered(goal) for goal in range(wvf.n_states)):
            break
    optimal = np.take_along_axis(world.best_actions(), policies(wvf)[..., None], 2)[..., 0]
    assert (optimal | np.eye(wvf.n_states, dtype=bool)).all()
    wrong += np.count_nonzero(worlds.inferred_transitions(wvf) > world.transitions)
    return steps, steps / world.successors.size, wrong


def under_slip(world, seed):
    """The policies' excess cost, and the inferred p's distance from the truth and the counts."""
    wvf, counts = WorldValueFunction(*world.shape, seed), np.zeros_like(world.transitions)
    for _, step in zip(range(SLIP_STEPS), worlds.wander(world, wvf, seed), strict=False):
        counts[step] += 1
    cost = sum(world.policy_values(policy, goal).sum() for goal, policy in enumerate(policies(wvf)))
    p, frequencies = worlds.inferred_transitions(wvf), counts / counts.sum(axis=2, keepdims=True)
    return (
        cost / world.optimal_values.sum() - 1,
        np.abs(p - world.transitions).sum(axis=2).mean() / 2,
        np.abs(p - frequencies).sum(axis=2).max() / 2,
    )


def cost(rooms, slip):
    world = replace(worlds.maze(0, rooms, loops=0.1), slip=slip)
    tracemalloc.start()
    wvf = WorldValueFunction(*world.shape)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    steps, start = round(1.7 * world.successors.size), time.process_time()
    for _ in zip(range(steps), worlds.wander(world, wvf, 0), strict=False):
        pass
    each = (time.process_time() - start) / steps
    return [f"{world.shape[0]:,}", f"{slip:.0%}", f"{each * 1e6:,.0f}", f"{megabytes:,.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    first = parser.parse_args().first_seed

    rows = []
    for name, build in WORLDS.items():
        runs = [until_mastery(build(seed), seed) for seed in range(first, first + 20)]
        steps, per_pair, wrong = np.transpose(runs)
        figures = f"{np.median(per_pair):.2f}", f"{per_pair.max():.2f}", f"{wrong.sum():.0f}"
        rows.append([name, f"{np.median(steps):.0f}", *figures])
    header = ["20 seeds each", "steps, median", "per pair, median", "worst", "wrong successors"]
    print(table(header, rows), end="\n\n", flush=True)

    rows = []
    for name, build in WORLDS.items():
        runs = [
            under_slip(replace(build(seed), slip=SLIP), seed) for seed in range(first, first + 3)
        ]
        excess, to_truth, to_counts = np.transpose(runs)
        figures = f"{abs(excess.max()):.1%}", f"{to_truth.mean():.3f}", f"{to_counts.max():.0e}"
        rows.append([name, f"{abs(excess.mean()):.1%}", *figures])
    header = ["3 seeds each", "above optimal, mean", "worst", "p to truth", "p to counts"]
    print(table(header, rows), end="\n\n", flush=True)

    sizes = [(7, 0), (22, 0), (40, 0), (7, SLIP), (22, SLIP)]
    print(table(["states", "slip", "µs per step", "MB"], [cost(*size) for size in sizes]))


if __name__ == "__main__":
    main()
