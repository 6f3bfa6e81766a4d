"""Questions that a user declares about raw signals, such as "how long until I bump?"."""

import dataclasses
import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import kernel
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.answering import baselines
from gvf_nexting.nexting.answering.baselines import NO_COLUMN
from gvf_nexting.nexting.answering.features import QuestionFeatures, new_features
from gvf_nexting.nexting.checks import as_array, as_positive
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.nexting.readings import chunks, held
from gvf_nexting.nexting.saving import Saveable, restore, snapshot
from gvf_nexting.nexting.tiles import TileCoder

TIME = "time"  # the cumulant that is the length of a step
FEATURES = ("dense", "tiles")
MAX_QUESTIONS = 100
_CHUNK = 1024  # rows whose features are held at once; higher takes more memory
_UNSEEN = 0.01  # the share of a return that may lie past the last row; higher scores more rows


@dataclass(frozen=True)
class Question:
    """What will `cumulant` add up to, over about `time_scale` seconds, `until` a signal ends it?

    The answer is the sum of γ**j * cumulant[t + 1 + j], with γ = `discount(time_scale, rate)`, up
    to and including the first step at which `until` is `above` or `below` its threshold. The
    cumulant "time" makes that the seconds until then, or `time_scale` if it never happens.
    """

    cumulant: str = TIME
    time_scale: float = 10.0
    until: str | None = None
    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        thresholds = [value for value in (self.above, self.below) if value is not None]
        if not 0 < self.time_scale < math.inf:
            raise NextingError(
                f"a question's time_scale is {self.time_scale}; give a positive time in seconds"
            )
        if (self.until is None) != (not thresholds):
            raise NextingError(
                'a question that ends needs both "until", a signal, and "above" or "below", '
                "its threshold"
            )
        if not all(map(math.isfinite, thresholds)):
            raise NextingError(f"the threshold on {self.until} must be a finite number")
        if len(thresholds) == 2 and thresholds[0] < thresholds[1]:
            raise NextingError(
                f"{self.until} is always above {self.above} or below {self.below}; "
                "to end outside a range, swap them"
            )
        if not self.signals:
            raise NextingError(
                'a question needs a "cumulant", the signal to add up, or "until", the signal '
                "to wait for"
            )

    @property
    def signals(self) -> tuple[str, ...]:
        """The signals that it is about."""
        cumulant = () if self.cumulant == TIME else (self.cumulant,)
        return tuple(dict.fromkeys(cumulant if self.until is None else (*cumulant, self.until)))


def discount(time_scale: float, rate: float) -> float:
    """The discount per step whose weights add up to `time_scale` seconds, or at least one step."""
    return max(0.0, 1.0 - 1.0 / (time_scale * rate))


class Questions(Saveable):
    """Learns the answers from rows of raw signals, in any units, where NaN means "no reading".

    "dense" features are linear and learned by least squares, which is quick. "tiles" can also
    learn what is not linear, and take longer.
    """

    KIND, VERSION = "questions", 2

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
        self.rate, self.features = float(rate), features
        self.learning = True  # False answers from what has been learned so far
        self.reset()

    def step(self, row: ArrayLike) -> Array:
        """(columns,) -> (questions,). An answer is NaN until its signals have had a reading."""
        answers: Array = self._answer(as_array("row", row, np.float64, (len(self.columns),))[None])
        return answers.reshape(-1)

    def run(self, rows: ArrayLike) -> Array:
        """The same as repeated `step`: (steps, columns) -> (steps, questions)."""
        table = as_array("rows", rows, np.float64, ("steps", len(self.columns)))
        return np.concatenate([self._answer(table[at]) for at in chunks(len(table), _CHUNK)])

    def interrupt(self) -> None:
        """Mark a gap or a jump in time, across which nothing is learned."""
        for horde in self._hordes:
            horde.interrupt()
        baselines.drop_traces(self._table)

    def reset(self) -> None:
        """Forget everything."""
        terms = np.array([_terms(q, self.columns, self.rate) for q in self.questions.values()])
        self._table = np.pad(terms, [(0, 0), (0, baselines.N_COLUMNS - terms.shape[1])])
        gammas, dense = terms[:, baselines.GAMMA], self.features == "dense"
        self._feature_state = new_features(
            is_own=np.isin(np.arange(len(self.columns)), terms[:, : baselines.UNTIL + 1]),
            horizon=1 / (1 - gammas.max()),
            n_extra=baselines.PER_QUESTION * len(terms),
            dense=dense,
        )
        n_features = self._feature_state.n_features
        self._coder = None if dense else _tile_coder(self._feature_state)
        self._hordes = [_learner(gamma, n_features, self._coder) for gamma in gammas]

    def _state(self) -> State:
        return {
            "questions": [[name, dataclasses.asdict(q)] for name, q in self.questions.items()],
            "columns": list(self.columns),
            "rate": self.rate,
            "features": self.features,
            "learning": bool(self.learning),
            "feature_state": snapshot(self._feature_state),
            "table": self._table.copy(),
            "hordes": [horde.state() for horde in self._hordes],
        }

    @classmethod
    def _restored(cls, state: State) -> "Questions":
        asked = {name: Question(**fields) for name, fields in state["questions"]}
        questions = cls(asked, state["columns"], state["rate"], state["features"])
        restore(questions._feature_state, state["feature_state"])
        questions._table[:] = state["table"]
        questions._hordes = [Horde.from_state(horde) for horde in state["hordes"]]
        questions.learning = state["learning"]
        return questions

    def _answer(self, rows: Array) -> Array:
        features, gains = x = np.zeros((2, len(rows), self._feature_state.n_features))
        work = np.empty((len(self._table), 4, len(rows)))
        baselines.prepare(self._feature_state, self._table, rows, bool(self.learning), x, work)
        active = None if self._coder is None else self._coder.encode(features)
        for q, horde in enumerate(self._hordes):
            horde.learning = self.learning
            errors, discounts = work[q, 0], work[q, 1]
            if active is None:
                learned = horde.run(features, errors[:, None], discounts=discounts, gain=gains)
            else:
                learned = horde.run_sparse(active, errors[:, None], discounts=discounts)
            baselines.add_corrections(self._table[q], work[q], learned.ravel())
        return np.transpose(work[:, 2])


def true_returns(question: Question, columns: Sequence[str], rate: float, rows: ArrayLike) -> Array:
    """The right answer after each row; NaN before any reading, and where the rows end too soon."""
    table = as_array("rows", rows, np.float64, ("steps", len(columns)))
    cumulant, until, above, below, gamma, _ = _terms(question, columns, rate)
    cumulants, discounts = np.full(len(table), 1 / rate), np.full(len(table), gamma)
    unread = np.zeros(len(table), bool)
    if cumulant != NO_COLUMN:
        cumulants = held(table[:, [int(cumulant)]])[:, 0]
        unread |= np.isnan(cumulants)
    if until != NO_COLUMN:
        watched = held(table[:, [int(until)]])[:, 0]
        discounts[(watched > above) | (watched < below)] = 0.0
        unread |= np.isnan(watched)
    return np.where(unread, np.nan, discounted_returns(cumulants, discounts))


def discounted_returns(cumulants: ArrayLike, discounts: ArrayLike) -> Array:
    """G[t] = cumulants[t+1] + discounts[t+1] * G[t+1], from one discount or one per step.

    It is NaN where over 1% of the weight lies past the last step. The rest of that weight goes to
    the last cumulant.
    """
    values = as_array("cumulants", cumulants, np.float64, ("steps",))
    gammas = as_array("discounts", discounts, np.float64, (), values.shape)
    return _sum_backwards(values, gammas + np.zeros_like(values))


@kernel
def _sum_backwards(cumulants: Array, discounts: Array) -> Array:
    returns = np.full_like(cumulants, np.nan)
    total, unseen = 0.0, 1.0
    for t in range(cumulants.size - 1, 0, -1):
        if t == cumulants.size - 1 and discounts[t] < 1:
            total = cumulants[t] / (1 - discounts[t])
        total, unseen = cumulants[t] + discounts[t] * total, discounts[t] * unseen
        if unseen <= _UNSEEN:
            returns[t - 1] = total
    return returns


def _terms(question: Question, columns: Sequence[str], rate: float) -> tuple[float, ...]:
    """The question in numbers, as the first columns of the table in baselines.py."""
    rate = as_positive("rate", rate)
    for signal in question.signals:
        if signal not in columns:
            raise NextingError(
                f'a question is about "{signal}", which is not a signal; the nearest are '
                + ", ".join(difflib.get_close_matches(signal, columns, 5, 0.0))
            )
    return (
        NO_COLUMN if question.cumulant == TIME else list(columns).index(question.cumulant),
        NO_COLUMN if question.until is None else list(columns).index(question.until),
        math.inf if question.above is None else question.above,
        -math.inf if question.below is None else question.below,
        discount(question.time_scale, rate),
        1 / rate,
    )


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
