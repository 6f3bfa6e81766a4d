"""Scores `Forecaster.what_if`, with the commands that really followed as its plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.statistics import geometric_mean, ratio
from gvf_nexting.evaluation.arx import ARX
from gvf_nexting.evaluation.cleaning import Cleaner
from gvf_nexting.evaluation.scores import seen_turns
from gvf_nexting.evaluation.spool import RowSpool, Stretch
from gvf_nexting.nexting.readings import held
from gvf_nexting.stream.model import Model, Results

MOST_PLANS = 1000  # steps at which it asks; higher is slower, and its scores vary less by chance
_PLANNED_STEPS = 100_000  # in all plans together, so that long ones are fewer
_FEWEST_PLANS = 200  # however long they are
MOST_SIGNALS = 16  # that are scored; each costs several times what its usual forecasts do
MAX_ARX_COLUMNS = 32  # the rival's time grows with the cube of this
_FIGURES = ("relative_error", "untold_error", "arx_error")


def commands_of(model: Model, spool: RowSpool) -> list[str]:
    """The inputs that change, apart from those that are read only for a question."""
    asked_about = set(model.settings.question_signals) - set(model.settings.inputs)
    changes = dict(zip(model.columns, spool.highest > spool.lowest, strict=True))
    return [name for name in model.forecaster.inputs if changes[name] and name not in asked_about]


def asks_what_if(model: Model, spool: RowSpool) -> bool:
    """Whether the scores need this model's own what-if learners."""
    return bool(commands_of(model, spool)) and len(model.forecaster.signals) <= MOST_SIGNALS


class WhatIfScorer:
    """Runs the model in place of `Model.run`, and stops it at a sample of steps to ask.

    Of many signals it scores the first that move, with a forecaster of those alone.
    """

    def __init__(self, model: Model, spool: RowSpool, lags: Sequence[int], warm_up: int) -> None:
        forecaster, self.commands = model.forecaster, commands_of(model, spool)
        if len(forecaster.signals) > MOST_SIGNALS:
            is_still = ~(spool.highest > spool.lowest)[: len(forecaster.signals)]
            first = np.sort(np.argsort(is_still, kind="stable")[:MOST_SIGNALS])
            signals = [forecaster.signals[s] for s in first]
            inputs = [name for name in forecaster.inputs if name in self.commands]
            angles = [name for name in forecaster.angles if name in signals + inputs]
            forecaster = forecaster.widened(signals, inputs, angles)
        self._forecaster, self._is_sample = forecaster, forecaster is not model.forecaster
        self._columns = [model.columns.index(c) for c in forecaster.signals + forecaster.inputs]
        self._model, self._spool, self._lags = model, spool, np.array(lags)
        self._horizons, self._n = model.settings.horizons, len(forecaster.signals)
        self._is_command = np.isin(forecaster.inputs, self.commands)
        self._is_angle = np.isin(forecaster.signals, forecaster.angles)
        # At random, since an even stride could miss every reading of a slow signal.
        scored = max(spool.steps - warm_up, 0)
        count = min(scored, MOST_PLANS, max(_PLANNED_STEPS // max(lags), _FEWEST_PLANS))
        chosen = np.random.default_rng(0).choice(scored, count, replace=False)
        self._origins = warm_up + np.sort(chosen)
        self._latest = np.full(len(self._columns), np.nan)
        self._turns = np.where(self._is_angle, 2 * np.pi, 0.0)
        self._cleaner = Cleaner(self._is_angle.tolist())
        is_small = len(self._columns) <= MAX_ARX_COLUMNS
        self._arx = ARX(self._n, len(forecaster.inputs)) if is_small else None
        self._scored = np.zeros((len(lags), self._n), int)
        self._sums = np.zeros((1 + len(_FIGURES), len(lags), self._n))  # persistence comes last

    def run(self, stretch: Stretch) -> Results:
        n, count = self._n, len(stretch.rows)
        rows = np.vstack([stretch.rows, self._spool.following(stretch, self._lags.max())])
        rows, stale = rows[:, self._columns], stretch.stale[:, self._columns]
        latest = held(np.vstack([self._latest, rows]))[1:]
        self._latest = latest[count - 1]
        commands, (cleaned, offsets) = (
            np.nan_to_num(latest[:, n:]),
            self._cleaner.run(rows[:count, :n]),
        )
        rival_rows = np.hstack([np.nan_to_num(cleaned), commands[:count]])
        origins = self._origins - stretch.first_step
        origins = origins[(origins >= 0) & (origins < min(count, len(rows) - 1))]

        pieces, done = [], 0
        for end in np.union1d(origins + 1, count):
            if self._is_sample:
                self._forecaster.run(rows[done:end])
            else:
                pieces.append(self._model.run(rows[done:end]))
            if self._arx:
                self._arx.learn(rival_rows[done:end])
            done, t = end, end - 1
            if t in origins:
                future = slice(end, end + self._lags.max())
                plan = np.where(self._is_command, commands[future], commands[t])
                present = np.where(stale[t, :n], np.nan, latest[t, :n])
                self._ask(plan, rows[future, :n], present, offsets[t])
        return self._model.run(stretch.rows) if self._is_sample else _joined(pieces)

    def interrupt(self) -> None:
        self._latest[: self._n] = np.nan
        if self._is_sample:
            self._forecaster.interrupt()
        if self._arx:
            self._arx.interrupt()

    def summary(self) -> dict[str, Any]:
        figures = dict(zip(_FIGURES, ratio(self._sums[:-1], self._sums[-1]), strict=True))
        return {
            "commands": self.commands,
            "signals": self._forecaster.signals,
            **{name: geometric_mean(table) for name, table in figures.items()},
            "scores": [
                {"signal": signal, "horizon": horizon, "scored": int(self._scored[h, s])}
                | {name: table[h, s] for name, table in figures.items()}
                for s, signal in enumerate(self._forecaster.signals)
                for h, horizon in enumerate(self._horizons)
            ],
        }

    def _ask(self, plan: Floats, future: Floats, present: Floats, offsets: Floats) -> None:
        """The model has seen none of `future`, which is cut short by a break or the end."""
        forecaster, due = self._forecaster, self._lags <= len(future)
        told, untold = forecaster.what_if(plan, self._horizons), forecaster.forecast(self._horizons)
        outcomes = np.where(due[:, None], future[(self._lags - 1) * due], np.nan)
        with np.errstate(all="ignore"):  # a linear model may run away
            arx = self._arx.what_if(plan[None], self._lags.tolist())[0] if self._arx else np.nan
            errors = np.stack(np.broadcast_arrays(told, untold, arx + offsets, present)) - outcomes
            self._turns = turns = seen_turns(self._turns, future)
            errors = np.where(self._is_angle, (errors + turns / 2) % turns - turns / 2, errors)
            counts = np.isfinite(errors[[0, 1, -1]]).all(axis=0)
            self._sums += np.where(counts, errors**2, 0.0)
        self._scored += counts


def _joined(pieces: list[Results]) -> Results:
    def join(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {key: join([part[key] for part in parts]) for key in parts[0]}
        return np.concatenate(parts)

    return Results(*map(join, zip(*pieces, strict=True)))
