"""The poster "World Value Functions", on Four Rooms: its figures, and learning curves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.papers import poster_figures
from gvf_nexting.papers.output import save_figure, table
from gvf_nexting.papers.poster_learners import DefaultLearner, PosterLearner
from gvf_nexting.papers.worlds import HALLWAYS, World, four_rooms

GOALS = [(3, 3), (9, 3)]  # "top-left or bottom-left"
GOAL_REWARD, STEP_REWARD = 10.0, -0.1
NEW_TASKS = {"a hallway": HALLWAYS, "the bottom": [(11, c) for c in range(1, 12) if c != 6]}
ALGORITHM_2, DEFAULT = "Algorithm 2", "default"
LEARNERS: dict[str, Callable[[World, Floats, int], PosterLearner | DefaultLearner]] = {
    "Q-learning": partial(PosterLearner, all_goals=False),
    "Q-learning, optimistic": partial(PosterLearner, all_goals=False, initial_value=GOAL_REWARD),
    "plain WVF": PosterLearner,
    ALGORITHM_2: partial(PosterLearner, planning_steps=10),
    DEFAULT: DefaultLearner,
}


@dataclass
class Run:
    """One learner's shares of optimal trips, at each checkpoint."""

    learner: PosterLearner | DefaultLearner
    task: Floats
    goals: Floats  # NaN for a learner of the task alone


def reproduce(folder: Path, seeds: int = 9, steps: int = 600_000) -> str:
    world = four_rooms()
    checkpoints = np.unique(np.geomspace(30, steps, 200).astype(np.int64))
    runs = {
        name: [learn(name, world, checkpoints, seed) for seed in range(seeds)] for name in LEARNERS
    }
    default, planner = runs[DEFAULT][0].learner, [run.learner for run in runs[ALGORITHM_2]]
    assert isinstance(default, DefaultLearner)
    wvf = default.wvf
    new_tasks = {
        name: {world.state_at(cell): GOAL_REWARD for cell in cells}
        for name, cells in NEW_TASKS.items()
    }
    curves = {
        name: (np.array([run.task for run in its]), np.array([run.goals for run in its]))
        for name, its in runs.items()
    }
    files = [
        save_figure(poster_figures.values(world, wvf, new_tasks), folder / "wvf-values.png"),
        save_figure(poster_figures.dynamics(world, wvf), folder / "wvf-dynamics.png"),
        save_figure(poster_figures.learning(checkpoints, curves), folder / "wvf-learning.png"),
    ]
    rows = [
        [name, *(_median_steps(checkpoints, shares) for shares in both)]
        for name, both in curves.items()
    ]
    wrong = np.mean([one.wrong_successors for one in planner if isinstance(one, PosterLearner)])
    right = sum(
        wvf.transitions(*pair) == {world.successors[pair]: 1} for pair in np.ndindex(world.shape)
    )
    zero_shot_error = max(
        abs(wvf.for_task(task).value(state) - value)
        for task in new_tasks.values()
        for state, value in enumerate(world.optimal_values[list(task)].max(axis=0) + GOAL_REWARD)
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


def learn(name: str, world: World, checkpoints: Indices, seed: int) -> Run:
    """Train until every greedy action is optimal, or the checkpoints run out."""
    goals = [world.state_at(cell) for cell in GOALS]
    endings = np.full(world.shape[0], STEP_REWARD)
    endings[goals] = GOAL_REWARD
    best = np.dstack([world.best_actions(), np.eye(len(endings), dtype=bool)])
    values = world.optimal_values[goals]
    best_for_task = (best[goals] & np.isclose(values, values.max(axis=0))[..., None]).any(axis=0)

    learner = LEARNERS[name](world, endings, seed)
    shares = np.zeros((2, len(checkpoints)))
    for i, steps in enumerate(np.diff(checkpoints, prepend=0).tolist()):
        learner.train(steps)
        q = learner.q
        shares[0, i:] = _share_optimal(world, q.max(axis=0)[None], best_for_task[None])
        shares[1, i:] = _share_optimal(world, q, best) if len(q) > 1 else np.nan
        if not (shares[:, i] < 1).any():
            break
    return Run(learner, *shares)


def _share_optimal(world: World, q: Floats, best: NDArray[np.bool_]) -> float:
    """The share of goals and starts from which every greedy action of the trip is optimal."""
    greedy, states = q.argmax(axis=2), np.arange(world.shape[0])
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
