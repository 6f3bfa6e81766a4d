"""One pass of a model over the rows, and everything that is measured on the way."""

import dataclasses
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import CORES
from gvf_nexting.evaluation.alarms import PlacedEvents
from gvf_nexting.evaluation.baselines import MAX_COLUMNS, DirectRLS
from gvf_nexting.evaluation.cleaning import Cleaner
from gvf_nexting.evaluation.returns import ReturnScorer
from gvf_nexting.evaluation.scores import PARTS, WARM_UP_PARTS, Scorer
from gvf_nexting.evaluation.spool import RowSpool, Stretch
from gvf_nexting.evaluation.what_if import WhatIfScorer, commands_of
from gvf_nexting.nexting.forecaster import INTERVAL_90
from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream.model import Model, Results
from gvf_nexting.stream.settings import time_scale_name

SURVEY_LAGS = (1, 3, 10, 30, 100, 300, 1000)  # steps: the horizons that a report adds
_NUMBERS_AT_ONCE = 2**18


class Evaluation:
    """Iterate over `run` to fill in the scores.

    A `thorough` one also scores a wide range of horizons, and runs direct RLS. `horizons` holds all
    that are scored, and `asked` says where among them the model's own are.
    """

    def __init__(self, model: Model, spool: RowSpool, *, thorough: bool = False) -> None:
        if model.unanswered:
            raise NextingError(
                f"the model has no signals for question {model.unanswered[0]}; "
                f"it has {', '.join(model.columns)}"
            )
        forecaster, settings = model.forecaster, model.settings
        self.model, self.spool = model, spool
        self.signals, self.rate = forecaster.signals, forecaster.rate
        self.horizons = sorted([*settings.horizons, *(self._survey_horizons() if thorough else ())])
        self.asked = [self.horizons.index(horizon) for horizon in settings.horizons]

        lags = [self._lag(horizon) for horizon in self.horizons]
        is_angle = [name in forecaster.angles for name in model.columns]
        self.scorer = Scorer(lags, is_angle[: len(self.signals)], spool.steps)
        self.alarms = PlacedEvents(model.monitor)
        self.peak_surprise = np.zeros(len(self.signals))
        self.has_rival = thorough and len(model.columns) <= MAX_COLUMNS
        self._rival = DirectRLS(len(is_angle), lags) if self.has_rival else None
        self._cleaner = Cleaner(is_angle)

        warm_up = math.ceil(spool.steps * WARM_UP_PARTS / PARTS)
        self.what_if = None
        if commands_of(model, spool):
            self.what_if = WhatIfScorer(model, spool, [lags[h] for h in self.asked], warm_up)
        questions = dict(settings.questions)
        for seconds in settings.time_scales:
            for name in self.signals:
                questions[f"{time_scale_name(seconds)} {name}"] = Question(name, seconds)
        self.questions = {
            name: ReturnScorer(question, model.columns, self.rate, warm_up)
            for name, question in questions.items()
        }

    def run(self) -> Iterator[tuple[Stretch, Results]]:
        """Yield each stretch with what the node would have published for it."""
        model, settings, n_signals = self.model, self.model.settings, len(self.signals)
        model.configure(dataclasses.replace(settings, horizons=tuple(self.horizons)))
        stretches = self.spool.play(max(_NUMBERS_AT_ONCE // (n_signals * len(self.horizons)), 1))
        for stretch, results in _one_ahead(map(self._learn, stretches)):
            if stretch.after_break:
                self._interrupt_scores()
            if stretch.stale.any():
                _blank(results, stretch.stale[:, :n_signals])
            rival = results.forecasts * np.nan
            if self._rival:
                cleaned, offsets = self._cleaner.run(stretch.rows)
                rival = self._rival.run(cleaned) + offsets[:, None]
            half_widths = INTERVAL_90 * results.expected_errors
            readings = stretch.rows[:, :n_signals]
            self.scorer.add(readings, results.forecasts, half_widths, rival[:, :, :n_signals])
            self.peak_surprise = np.fmax(self.peak_surprise, np.fmax.reduce(results.surprise))
            answers = [(results.answers[q], results.answer_errors[q]) for q in settings.questions]
            sums = results.predictions.reshape(len(readings), -1).T
            answers += [(column, column * np.nan) for column in sums]
            for scorer, columns in zip(self.questions.values(), answers, strict=True):
                scorer.add(stretch.rows, *columns)
            yield (
                stretch,
                results._replace(
                    forecasts=results.forecasts[:, self.asked],
                    expected_errors=results.expected_errors[:, self.asked],
                ),
            )
        self._interrupt_model()
        self._interrupt_scores()
        model.configure(settings)

    def _learn(self, stretch: Stretch) -> tuple[Stretch, Results]:
        """All that touches the model, which runs on while the stretch before is scored."""
        if stretch.after_break:
            self._interrupt_model()
        results = self.what_if.run(stretch) if self.what_if else self.model.run(stretch.rows)
        self.alarms.add(stretch)
        return stretch, results

    def _interrupt_model(self) -> None:
        self.model.interrupt()
        if self.what_if:
            self.what_if.interrupt()

    def _interrupt_scores(self) -> None:
        self.scorer.interrupt()
        for scorer in self.questions.values():
            scorer.interrupt()

    def _lag(self, horizon: float) -> int:
        """The step nearest to a horizon, but never the present one."""
        return max(round(horizon * self.rate), 1)

    def _survey_horizons(self) -> list[float]:
        taken = {self._lag(horizon) for horizon in self.model.settings.horizons}
        longest = min(self.model.forecaster.max_horizon, self.spool.steps / self.rate / 10)
        horizons = [lag / self.rate for lag in SURVEY_LAGS if lag not in taken]
        return [horizon for horizon in horizons if horizon <= longest]


def _one_ahead(learned: Iterator[tuple[Stretch, Results]]) -> Iterator[tuple[Stretch, Results]]:
    """A thread works out the next while the caller has this one."""
    if CORES == 1:
        yield from learned
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(learned, None))
        while ready := coming.result():
            coming = thread.submit(lambda: next(learned, None))
            yield ready


def _blank(results: Results, stale: NDArray[np.bool_]) -> None:
    results.surprise[stale] = np.nan
    for table in (results.forecasts, results.expected_errors, results.predictions):
        np.copyto(table, np.nan, where=stale[:, None, :])
