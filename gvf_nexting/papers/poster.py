"""The poster "World Value Functions", on Four Rooms: its figures, and learning curves."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Array, Floats, Indices
from gvf_nexting.papers import poster_figures
from gvf_nexting.papers.four_rooms import HALLWAYS, STEP_REWARD, FiniteWorld, four_rooms
from gvf_nexting.papers.output import save_figure, table
from gvf_nexting.papers.poster_learners import DefaultLearner, PosterLearner

GOALS = [(3, 3), (9, 3)]  # "top-left or bottom-left"
GOAL_REWARD = 10.0
NEW_TASKS = {"a hallway": HALLWAYS, "the bottom": [(11, c) for c in range(1, 12) if c != 6]}
ALGORITHM_2, DEFAULT = "Algorithm 2", "default"
LEARNERS: dict[str, Callable[[FiniteWorld, Floats, int], PosterLearner | DefaultLearner]] = {
    "Q-learning": partial(PosterLearner, all_goals=False),
    "Q-learning, optimistic": partial(PosterLearner, all_goals=False, initial_value=GOAL_REWARD),
    "plain WVF": PosterLearner,
    ALGORITHM_2: partial(PosterLearner, planning_steps=10),
    DEFAULT: DefaultLearner,
}


def reproduce(folder: Path, seeds: int = 9, steps: int = 600_000) -> str:
    world = four_rooms()
    checkpoints = np.unique(np.geomspace(30, steps, 200).astype(np.int64))
    endings = np.full(len(world.cells), STEP_REWARD)
    endings[[world.state_at(cell) for cell in GOALS]] = GOAL_REWARD
    learners: dict[str, list[Any]] = {
        name: [new(world, endings, seed) for seed in range(seeds)] for name, new in LEARNERS.items()
    }
    curves = {  # (the task or every goal, seeds, checkpoints)
        name: np.stack([_train(one, world, checkpoints) for one in its], axis=1)
        for name, its in learners.items()
    }
    wvf = learners[DEFAULT][0].wvf
    goals = {name: list(map(world.state_at, cells)) for name, cells in NEW_TASKS.items()}
    new_tasks = {name: wvf.for_task(dict.fromkeys(its, GOAL_REWARD)) for name, its in goals.items()}
    files = [
        save_figure(poster_figures.values(world, wvf, new_tasks), folder / "wvf-values.png"),
        save_figure(poster_figures.dynamics(world, wvf), folder / "wvf-dynamics.png"),
        save_figure(poster_figures.learning(checkpoints, curves), folder / "wvf-learning.png"),
    ]
    rows = [
        [name, *(_median_steps(checkpoints, shares) for shares in both)]
        for name, both in curves.items()
    ]
    wrong = np.mean([one.wrong_successors for one in learners[ALGORITHM_2]])
    right = sum(wvf.transitions(*pair) == {to: 1} for pair, to in np.ndenumerate(world.successors))
    zero_shot_error = max(
        abs(new_tasks[name].value(state) - value)
        for name, its in goals.items()
        for state, value in enumerate(world.optimal_values[its].max(axis=0) + GOAL_REWARD)
    )
    return "\n\n".join(
        [
            f"World value functions on Four Rooms, in episodes that end with a fifth action: real "
            f"steps, median of {seeds} seeds",
            table(["learner", "until the task is solved", "until every goal is mastered"], rows),
            f"Algorithm 2 planned on a wrong successor in {wrong:.1%} of its updates. The default "
            f"infers {right} of {world.successors.size} successors correctly, and its zero-shot "
            f"values have a largest error of {zero_shot_error:.1g}.",
            "Unlike the poster, R_MIN applies to terminal transitions only and the Bellman "
            "equations use V(s′, g). As printed, they penalise every move out of a goal and do "
            "not depend on the successor.",
            "Figures: " + ", ".join(map(str, files)),
        ]
    )


def _train(
    learner: PosterLearner | DefaultLearner, world: FiniteWorld, checkpoints: Indices
) -> Floats:
    """The shares of optimal trips at each checkpoint: for the task, and for every goal."""
    goals = [world.state_at(cell) for cell in GOALS]
    best = np.dstack([world.best_actions(), np.eye(len(world.cells), dtype=bool)])
    values = world.optimal_values[goals]
    best_for_task = (best[goals] & np.isclose(values, values.max(axis=0))[..., None]).any(axis=0)

    shares = np.zeros((2, len(checkpoints)))
    for i, steps in enumerate(np.diff(checkpoints, prepend=0).tolist()):
        learner.train(steps)
        q = learner.q
        shares[0, i:] = _share_optimal(world, q.max(axis=0)[None], best_for_task[None])
        shares[1, i:] = _share_optimal(world, q, best) if len(q) > 1 else np.nan
        if not (shares[:, i] < 1).any():
            break
    return shares


def _share_optimal(world: FiniteWorld, q: Floats, best: Array) -> float:
    """The share of goals and starts from which every greedy action of the trip is optimal."""
    greedy, states = q.argmax(axis=2), np.arange(len(world.cells))
    optimal = np.take_along_axis(best & (q > -np.inf), greedy[..., None], 2)[..., 0]
    ahead = np.column_stack([world.successors, states])[states, greedy]
    for _ in range(len(states).bit_length()):  # each round looks twice as far along the trip
        optimal &= np.take_along_axis(optimal, ahead, 1)
        ahead = np.take_along_axis(ahead, ahead, 1)
    return float(optimal.mean())


def _median_steps(checkpoints: Indices, shares: Floats) -> str:
    if np.isnan(shares).all():
        return ""
    median = np.median(np.where(shares == 1, checkpoints, np.inf).min(axis=1))
    return f"{median:,.0f}" if median < np.inf else f"over {checkpoints[-1]:,}"
