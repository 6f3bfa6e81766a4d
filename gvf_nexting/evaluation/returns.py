"""Scores of GVF answers against the returns that really followed."""

import math
from collections.abc import Sequence

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.nexting.forecaster import INTERVAL_90
from gvf_nexting.nexting.questions import Question, true_returns

_TIME_SCALES_AHEAD = 12  # what lies further ahead weighs under 1e-5 of a return


class ReturnScorer:
    """Holds back just enough rows to know each answer's return."""

    def __init__(
        self, question: Question, columns: Sequence[str], rate: float, first_scored_step: int
    ) -> None:
        self.question, self.scored = question, 0
        self._rate, self._first_scored_step = rate, first_scored_step
        self._names = list(dict.fromkeys(question.signals))
        self._columns = [columns.index(name) for name in self._names]
        self._lookahead = math.ceil(_TIME_SCALES_AHEAD * question.time_scale * rate)
        self._waiting: list[
            Floats
        ] = []  # the answer, its expected error, and the question's columns
        self._steps = self._steps_waiting = 0
        self._squared_error = self._mean = self._squared_deviation = 0.0
        self._expected_square, self._n_expected, self._covered = 0.0, 0, 0

    @property
    def mse(self) -> float:
        return self._squared_error / self.scored if self.scored else math.nan

    @property
    def constant_mse(self) -> float:
        """The error of the best constant answer, chosen in hindsight."""
        return self._squared_deviation / self.scored if self.scored else math.nan

    @property
    def expected_error(self) -> float:
        """The root mean square of the expected errors, which should be near the root of `mse`."""
        return math.sqrt(self._expected_square / self._n_expected) if self._n_expected else math.nan

    @property
    def coverage(self) -> float:
        """The share of returns within the 90% intervals; NaN for answers that came with none."""
        return self._covered / self.scored if self.scored and self._n_expected else math.nan

    def add(self, rows: Floats, answers: Floats, expected_errors: Floats) -> None:
        block = np.column_stack([answers, expected_errors, rows[:, self._columns]])
        block[: max(self._first_scored_step - self._steps, 0), 0] = np.nan
        self._steps += len(block)
        errors = block[np.isfinite(block[:, :2]).all(axis=1), 1]
        self._expected_square += float(errors @ errors)
        self._n_expected += len(errors)
        if self.question.holding and self.question.conditions:
            return  # a log shows only the endings that came before a new command: the early ones
        self._waiting.append(block)
        self._steps_waiting += len(block)
        if self._steps_waiting > 2 * self._lookahead:
            self._settle(keep=self._lookahead)

    def interrupt(self) -> None:
        """At a gap or at the end: score the answers whose returns are known, and drop the rest."""
        if self._waiting:
            self._settle(keep=0)

    def _settle(self, keep: int) -> None:
        table = np.concatenate(self._waiting)
        cut = len(table) - keep
        returns = true_returns(self.question, self._names, self._rate, table[:, 2:])[:cut]
        known = np.isfinite(returns) & np.isfinite(table[:cut, 0])
        if known.any():
            self._tally(table[:cut, 0][known], table[:cut, 1][known], returns[known])
        for column in table.T[2:] if keep else ():  # a held reading outlasts the cut
            readings = column[: cut + 1][np.isfinite(column[: cut + 1])]
            column[cut] = readings[-1] if len(readings) else np.nan
        self._waiting, self._steps_waiting = [table[cut:]] if keep else [], keep

    def _tally(self, answers: Floats, errors: Floats, returns: Floats) -> None:
        self._covered += int(np.sum(np.abs(answers - returns) <= INTERVAL_90 * errors))
        shift, share = returns.mean() - self._mean, len(returns) / (self.scored + len(returns))
        self._squared_error += float(np.sum((answers - returns) ** 2))
        self._squared_deviation += float(
            len(returns) * returns.var() + shift**2 * self.scored * share
        )
        self._mean += float(shift * share)
        self.scored += len(returns)
