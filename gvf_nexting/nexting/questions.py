"""Questions that a user declares about raw signals, such as "how long until I bump?"."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.answering import arrivals, baselines, lstd, neighbours, selection, tables
from gvf_nexting.nexting.answering.features import QuestionFeatures, new_features
from gvf_nexting.nexting.answering.question import (
    TIME,
    Condition,
    Question,
    discount,
    positions,
)
from gvf_nexting.nexting.answering.returns import discounted_returns, true_returns
from gvf_nexting.nexting.checks import as_array, as_positive
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.nexting.readings import chunks
from gvf_nexting.nexting.saving import Saveable, restore, snapshot
from gvf_nexting.nexting.tiles import TileCoder

__all__ = ["Condition", "Question", "Questions", "discount", "discounted_returns", "true_returns"]

FEATURES = ("dense", "tiles")
MAX_QUESTIONS = 100
_CHUNK = 1024  # rows whose features are held at once; higher takes more memory


class Questions(Saveable):
    """Learns the answers from rows of raw signals, in any units, where NaN means "no reading".

    The learner that all questions have is linear in "dense" features, which is quick. "tiles" can
    also learn what is not linear, and take longer. `expected_error` is that of the last answers.
    """

    KIND, VERSION = "questions", 3

    def __init__(
        self,
        questions: Mapping[str, Question],
        columns: Sequence[str],
        rate: float,
        features: str = "dense",
    ) -> None:
        if features not in FEATURES:
            raise NextingError(f"features is {features!r}; it must be {' or '.join(FEATURES)}")
        if not 0 < len(questions) <= MAX_QUESTIONS:
            raise NextingError(f"there are {len(questions)} questions; ask 1 to {MAX_QUESTIONS}")
        self.questions, self.columns, self.names = dict(questions), list(columns), list(questions)
        self.rate, self.features = as_positive("rate", rate), features
        self.learning = True  # False answers from what has been learned so far
        self.reset()

    def step(self, row: ArrayLike) -> Array:
        """(columns,) -> (questions,). An answer is NaN until its signals have had a reading."""
        results = self._answer(as_array("row", row, np.float64, (len(self.columns),))[None])
        return np.ravel(results[0])

    def run(self, rows: ArrayLike) -> Array:
        """The same as repeated `step`: (steps, columns) -> (steps, questions)."""
        return self.outlook(rows)[0]

    def outlook(self, rows: ArrayLike) -> tuple[Array, Array]:
        """`run`, with the expected errors of every step."""
        table = as_array("rows", rows, np.float64, ("steps", len(self.columns)))
        parts = [self._answer(table[at]) for at in chunks(len(table), _CHUNK)]
        answers, errors = np.concatenate(parts, axis=1)
        return answers, errors

    def interrupt(self) -> None:
        """Mark a gap or a jump in time, across which nothing is learned."""
        for horde in self._hordes:
            horde.interrupt()
        for learner in self._lstds.values():
            lstd.drop_trace(learner)
        for moments in self._moments.values():
            neighbours.drop_open(moments)
        baselines.drop_traces(self._baselines)
        selection.drop_traces(self._selection)
        self._limits.limits["last"] = np.nan

    def reset(self) -> None:
        """Forget everything."""
        asked = list(self.questions.values())
        places = [positions(question, self.columns) for question in asked]
        self._terms = np.zeros(len(asked), tables.TERMS)
        self._is_own, self._commands = np.zeros((2, len(asked), len(self.columns)), bool)
        limits = []
        for q, (question, place) in enumerate(zip(asked, places, strict=True)):
            self._terms[q] = _terms(question, place, self.rate)
            self._is_own[q, list(place.values())] = True
            self._commands[q, [place[name] for name in question.holding]] = True
            limits += [(q, place[c.signal], *one) for c in question.conditions for one in c.limits]
        gammas, dense = self._terms["gamma"], self.features == "dense"
        self._units = np.where([question.kind == "mean" for question in asked], 1 - gammas, 1.0)
        self._feature_state = shared = new_features(
            is_own=self._is_own.sum(axis=0) > 0,
            horizon=1 / (1 - gammas.max()),
            n_extra=baselines.PER_QUESTION * len(asked),
            dense=dense,
        )
        self._lifelong = np.zeros((len(self.columns), 3))
        self._limits = arrivals.new_limits(limits, len(self.columns))
        self._baselines = np.zeros((len(asked), baselines.N_COLUMNS))
        self._coder = None if dense else _tile_coder(shared)
        self._hordes = [_learner(gamma, shared.n_features, self._coder) for gamma in gammas]
        self._lstds = {
            q: lstd.new_lstd(self._terms[q], shared, self._is_own[q], self._commands[q])
            for q, question in enumerate(asked)
            if question.conditions or question.holding
        }
        self._moments = {
            q: neighbours.new_moments()
            for q, question in enumerate(asked)
            if self._terms[q]["summed"] == tables.ADDS_TIME and not question.holding
        }
        self._selection = np.zeros(len(asked), selection.SELECTION)
        self.expected_error = np.full(len(asked), np.nan)

    @property
    def _tables(self) -> list[object]:
        """All that is learned beside the linear learners, in groups that `snapshot` takes."""
        own = {"lifelong": self._lifelong, "selection": self._selection}
        own["expected_error"] = self.expected_error
        return [own, self._limits, *self._lstds.values(), *self._moments.values()]

    def _state(self) -> State:
        return {
            "questions": [[name, dataclasses.asdict(q)] for name, q in self.questions.items()],
            "columns": list(self.columns),
            "rate": self.rate,
            "features": self.features,
            "learning": bool(self.learning),
            "feature_state": snapshot(self._feature_state),
            "baselines": self._baselines.copy(),
            "hordes": [horde.state() for horde in self._hordes],
            "tables": [snapshot(group) for group in self._tables],
        }

    @classmethod
    def _restored(cls, state: State) -> "Questions":
        asked = {}
        for name, fields in state["questions"]:
            any_of = {key: Condition(**given) for key, given in fields["any_of"].items()}
            asked[name] = Question(**fields | {"any_of": any_of})
        questions = cls(asked, state["columns"], state["rate"], state["features"])
        restore(questions._feature_state, state["feature_state"])
        questions._baselines[:] = state["baselines"]
        questions._hordes = [Horde.from_state(horde) for horde in state["hordes"]]
        questions.learning = state["learning"]
        if state["tables"] is None:  # only the linear learners have learned
            selection.favour_linear(questions._selection)
        else:
            for group, saved in zip(questions._tables, state["tables"], strict=True):
                restore(group, saved)
        return questions

    def _answer(self, rows: Array) -> Array:
        """(2, steps, questions): the answers, and their expected errors."""
        terms, learning = self._terms, bool(self.learning)
        features, gains, fixed = x = np.zeros((3, len(rows), self._feature_state.n_features))
        steps = np.zeros((len(terms), len(rows)), tables.STEP)
        asked = self._lifelong, self._limits, terms, self._is_own, self._commands
        baselines.prepare(self._feature_state, *asked, self._baselines, rows, learning, x, steps)
        baselines.add_corrections(
            terms, self._baselines, self._correct(features, gains, steps), steps
        )
        for q, learner in self._lstds.items():
            lstd.run(learner, terms[q : q + 1], fixed, learning, steps[q])
        for q, moments in self._moments.items():
            neighbours.run(moments, terms[q : q + 1], learning, steps[q])
        selection.select(self._selection, terms, steps)
        results: Array = np.array([steps["answer"].T, steps["expected_error"].T]) * self._units
        if len(rows):
            self.expected_error = results[1, -1].copy()
        return results

    def _correct(self, features: Array, gains: Array, steps: Array) -> Array:
        """(questions, steps): what the linear learners add to the baselines."""
        active = None if self._coder is None else self._coder.encode(features)
        corrections = np.empty(steps.shape)
        errors, discounts = steps["baseline_error"][..., None], steps["discount"][..., None]
        for q, horde in enumerate(self._hordes):
            horde.learning = self.learning
            if active is None:
                learned = horde.run(features, errors[q], discounts=discounts[q], gain=gains)
            else:
                learned = horde.run_sparse(active, errors[q], discounts=discounts[q])
            corrections[q] = learned.ravel()
        return corrections


def _terms(question: Question, place: Mapping[str, int], rate: float) -> tuple[float, ...]:
    """A row of tables.TERMS."""
    if question.cumulant != TIME:
        summed, low, high = place[question.cumulant], -math.inf, math.inf
    elif question.kind == "chance":
        summed, low, high = tables.ADDS_ENDING, 0.0, 1.0
    else:
        summed, low, high = tables.ADDS_TIME, 1 / rate, max(1 / rate, question.time_scale)
    gamma = discount(question.time_scale, rate)
    return summed, bool(question.conditions), gamma, 1 / rate, low, high


def _tile_coder(state: QuestionFeatures) -> TileCoder:
    """On each signal's level, on its level together with a trend, and on the questions' own."""
    levels, depths, n = state.firsts, state.depths, state.n_features
    groups = [[i] for i in (*np.unique(levels), *range(np.max(levels + depths), n))]
    groups += [[i, i + 1] for i in levels[depths > 1]]
    return TileCoder(np.full(n, -3.0), np.full(n, 3.0), groups, tiles=6)


def _learner(gamma: float, n_features: int, coder: TileCoder | None) -> Horde:
    """Least squares does best on whole returns (λ = 1), and first-order steps on shorter ones."""
    size, trace_decay, step_size = (
        (n_features, 1.0, 1.0) if coder is None else (coder.n_features, 0.9, 0.2 / coder.n_active)
    )
    return Horde(size, 1, [gamma], trace_decay, step_size, method="true_online", dtype=np.float64)
