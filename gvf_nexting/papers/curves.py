"""Online errors on two questions, of which the second is first asked halfway through."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats

BLOCK = 2000  # steps per point of a curve
LITERAL, DEFAULT = "GVF basis, as in the paper", "this package's default"


class Claim(NamedTuple):
    paper: str
    here: str
    holds: bool


class Result(NamedTuple):
    title: str
    measure: str
    questions: tuple[str, str]
    errors: dict[str, Floats]  # per method: (blocks, 2), NaN before a question is asked
    settings: str
    claims: list[Claim]


def online_mse(answer: Callable[[slice, bool], Floats], truth: Floats) -> Floats:
    """(blocks, …, 2) from `answer(steps, both_asked)`, which gives (steps, …, 2) as it learns."""
    blocks = len(truth) // BLOCK
    errors = []
    for block in range(blocks):
        steps = slice(block * BLOCK, (block + 1) * BLOCK)
        answers = np.moveaxis(answer(steps, block >= blocks // 2), 0, -2)
        errors.append(np.square(answers - truth[steps]).mean(axis=-2))
    mse = np.array(errors)
    mse[: blocks // 2, ..., 1] = np.nan
    return mse


def separately(learners: list[Any], run: Callable[[Any, slice], Floats], truth: Floats) -> Floats:
    """`online_mse` of a learner for each question. The second starts when it is first asked."""

    def answer(at: slice, both: bool) -> Floats:
        return np.hstack([run(learner, at)[:, 0] for learner in learners[: 1 + both]])

    return online_mse(answer, truth)


def when_asked(errors: Floats) -> float:
    """The error on the second question, in the block in which it is first asked."""
    return float(errors[len(errors) // 2, 1])


def at_end(errors: Floats) -> Floats:
    """The error on each question over the last tenth of the run."""
    return np.asarray(errors[-max(len(errors) // 10, 1) :].mean(axis=0))


def steps_to_reach(errors: Floats, level: float) -> float:
    """How long after it is asked the second question's error is down to `level`; inf if never."""
    reached = np.flatnonzero(errors[len(errors) // 2 :, 1] <= level)
    return float(BLOCK * (reached[0] + 1)) if reached.size else np.inf
