"""Signals in, forecasts out."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.basis import checked_discounts
from gvf_nexting.nexting.checks import as_array, as_positive, as_vector
from gvf_nexting.nexting.forecasting import engine, readout, tables, threads
from gvf_nexting.nexting.forecasting.blend import INTERVAL_90 as INTERVAL_90
from gvf_nexting.nexting.forecasting.surprise import SURPRISE_ALARM as SURPRISE_ALARM
from gvf_nexting.nexting.readings import chunks
from gvf_nexting.nexting.saving import Saveable, restore, snapshot
from gvf_nexting.nexting.what_if.backlog import Backlog
from gvf_nexting.nexting.what_if.model import WhatIfModel

MAX_SIGNALS = 2000
MAX_INPUTS = 64
MAX_HORIZON_STEPS = 1_000_000
_CHUNK_NUMBERS = 100_000  # forecasts that `outlook` holds at once; higher takes more memory
_SETTINGS = ("signals", "rate", "horizons", "max_horizon", "inputs", "angles")
_NO_DETAILS = np.empty((0, 0, 0)), np.empty((0, 0))


class Outlook(NamedTuple):
    """All that was said after each of several rows. Every array has a leading steps axis."""

    forecasts: Floats  # (steps, horizons, signals)
    expected_errors: Floats  # (steps, horizons, signals)
    surprise: Floats  # (steps, signals)
    values: Floats  # (steps, discounts, signals)


class Forecaster(Saveable):
    """Forecasts of every signal at any horizon, inferred from GVFs that are learned online.

    A row holds one reading for each signal, then one for each input; NaN or infinity means no
    reading. Inputs help the forecasts but are not forecast. `angles` names the signals and inputs
    that wrap, in radians or degrees. Horizons are in seconds and `rate` is in rows per second.
    """

    KIND, VERSION = "forecaster", 5

    def __init__(
        self,
        signals: Sequence[str],
        rate: float,
        horizons: ArrayLike,
        *,
        max_horizon: float | None = None,
        inputs: Sequence[str] = (),
        angles: Sequence[str] = (),
    ) -> None:
        self.signals = _names(signals, "signals")
        self.inputs = _names(inputs, "inputs")
        self.angles = _names(angles, "angles")
        _check_columns(self.signals, self.inputs, self.angles)
        self._width = len(self.signals) + len(self.inputs)
        self.rate = as_positive("rate", rate)
        if max_horizon is None:
            max_horizon = 2 * max(_seconds(horizons).tolist(), default=0.5)
        self.max_horizon = as_positive("max_horizon", max_horizon)
        if self.max_horizon * self.rate > MAX_HORIZON_STEPS:
            raise NextingError(
                f"max_horizon {self.max_horizon:g} s is more than {MAX_HORIZON_STEPS:,} steps at "
                f"{self.rate:g} Hz; shorten the horizons or lower the rate"
            )
        self.horizons = horizons
        self._learning = True
        self._backlog: Backlog | None = None
        self._summed: tuple[object, Floats, Floats] = ((), np.empty(0), np.empty((0, 0)))
        self.reset()

    @property
    def horizons(self) -> list[float]:
        """The horizons that `step` and `run` answer. Setting them changes nothing learned."""
        return list(self._horizons)

    @horizons.setter
    def horizons(self, horizons: ArrayLike) -> None:
        self._ahead = self._in_steps(horizons)
        self._horizons: list[float] = _seconds(horizons).tolist()

    @property
    def learning(self) -> bool:
        """False freezes the weights. Expected errors and surprise still follow the signals."""
        return self._learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        self._learning = bool(learning)
        engine.set_learning(self._engine, self._learning)

    def step(self, row: ArrayLike) -> Floats:
        """(columns,) -> (horizons, signals): learn from a row, and forecast from it."""
        readings = as_array("row", row, np.float64, (self._width,))
        forecasts: Floats = self._run(readings[None], self._ahead)[0]
        return forecasts

    def run(self, rows: ArrayLike) -> Floats:
        """(steps, columns) -> (steps, horizons, signals): the same as repeated `step`."""
        return self._run(self._table(rows), self._ahead)

    def outlook(self, rows: ArrayLike, discounts: ArrayLike = ()) -> Outlook:
        """`run`, with each step's expected errors, surprise and discounted sums as well."""
        table, (summed, weights) = self._table(rows), self._sum_rule(discounts)
        n_steps, n_horizons, n_signals = len(table), len(self._ahead), len(self.signals)
        forecasts, errors = np.empty((2, n_steps, n_horizons, n_signals))
        surprise = np.empty((n_steps, n_signals))
        values = np.empty((n_steps, len(weights), n_signals))
        ahead = np.concatenate([self._ahead, summed])
        length = max(1, _CHUNK_NUMBERS // (n_signals * max(1, len(ahead))))
        for chunk in chunks(n_steps, length):
            answers = self._run(table[chunk], ahead, (errors[chunk], surprise[chunk]))
            forecasts[chunk] = answers[:, :n_horizons]
            values[chunk] = weights @ answers[:, n_horizons:]
        return Outlook(forecasts, errors, surprise, values)

    def forecast(self, horizons: ArrayLike) -> Floats:
        """(horizons, signals): forecasts from the last row, for any horizon up to the maximum."""
        return self._answer(self._in_steps(horizons), n_errors=0)[0]

    @overload
    def what_if(
        self,
        plan: ArrayLike,
        horizons: ArrayLike | None = ...,
        *,
        expected_error: Literal[False] = ...,
    ) -> Floats: ...
    @overload
    def what_if(
        self, plan: ArrayLike, horizons: ArrayLike | None = ..., *, expected_error: Literal[True]
    ) -> tuple[Floats, Floats]: ...
    def what_if(
        self, plan: ArrayLike, horizons: ArrayLike | None = None, *, expected_error: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """(steps, inputs) -> (horizons, signals): forecasts if the inputs follow this plan.

        `plan[k]` holds the inputs of the row `k + 1` steps after the last, and its last entry is
        held from then on. A row's inputs act on later rows only. Several plans, along a leading
        axis, give as many forecasts. With `expected_error` it returns those too, in a pair.
        """
        if self._what_if is None:
            raise NextingError('what_if needs commands to plan; name them, as in inputs=["cmd_v"]')
        plans = _plans(plan, self.inputs)
        if self._backlog:
            self._backlog.teach(self._what_if)
            self._backlog = None
        ahead = self._ahead if horizons is None else self._in_steps(horizons)
        usual = self._answer(np.concatenate([ahead, [0.0]]), n_errors=0)[0]
        present, columns = usual[-1], self._engine.readout.columns[: len(self.signals)]
        changes = usual[:-1] - present
        if self.angles:
            _wrap(changes, columns["turn"], np.full(len(columns), -0.5))
        forecasts, errors = self._what_if.answer(
            plans.reshape(-1, *plans.shape[-2:]), ahead, present, changes, expected_error
        )
        if self.angles:
            _wrap(forecasts, columns["turn"], columns["start"])
        if plans.ndim == 2:
            return (forecasts[0], errors[0]) if expected_error else forecasts[0]
        return (forecasts, errors) if expected_error else forecasts

    def defer_what_if(self) -> None:
        """Spare each step the learning that only `what_if` needs, until that is next called.

        It then first learns from the latest rows in which the commands moved: up to 3,000.
        """
        if self._what_if and not self._backlog:
            self._what_if.interrupt()  # the rows that follow are not saved with it
            self._backlog = Backlog(len(self.signals), len(self.inputs))

    def value(self, discounts: ArrayLike) -> Floats:
        """(discounts, signals): `Σ_j discount**j · y[t + 1 + j]`, summed over the forecasts.

        Past `max_horizon` each signal is taken to stay where it is then forecast to be.
        """
        summed, weights = self._sum_rule(discounts)
        return weights @ self._answer(summed, n_errors=0)[0]

    @property
    def expected_error(self) -> Floats:
        """(horizons, signals): how far off each of the last forecasts is expected to be."""
        return self._answer(self._ahead, n_errors=len(self._ahead))[1]

    def expected_error_at(self, horizons: ArrayLike) -> Floats:
        """(horizons, signals): the same for `forecast(horizons)`."""
        ahead = self._in_steps(horizons)
        return self._answer(ahead, n_errors=len(ahead))[1]

    @property
    def surprise(self) -> Floats:
        """(signals,): how unlike its forecasts each signal has just been; see SURPRISE_ALARM."""
        return np.array(self._engine.surprise["score"])

    @property
    def skill(self) -> Floats:
        """(horizons, signals): recent mean squared error over persistence's. Below 1 is useful."""
        return readout.skill(self._engine.readout, self._ahead)

    def interrupt(self) -> None:
        """Mark a gap or a jump in time. What was learned stays, and nothing is learned across."""
        engine.interrupt(self._engine)
        if self._what_if:
            (self._backlog or self._what_if).interrupt()

    def reset(self) -> None:
        """Forget everything."""
        self._start()

    def _start(self, n_groups: int | None = None) -> None:
        wraps = np.isin([*self.signals, *self.inputs], self.angles)
        max_steps = self.max_horizon * self.rate
        self._engine = engine.new_engine(len(self.signals), wraps, max_steps, n_groups)
        self._advance, self._ask = engine.bind(self._engine)
        bins = tuple(self._engine.readout.horizon_bins["ticks"][0].tolist())
        self._what_if = (
            WhatIfModel(len(self.signals), self._engine.readout.columns["turn"], bins)
            if self.inputs
            else None
        )
        self.learning = self._learning
        self._backlog = None
        self.steps = 0

    def widened(
        self, signals: Sequence[str], inputs: Sequence[str] = (), angles: Sequence[str] = ()
    ) -> "Forecaster":
        """A forecaster of other columns. Those it shares by name keep what they learned alone."""
        columns: State = {"signals": signals, "inputs": inputs, "angles": angles}
        wider = Forecaster(**self._settings() | columns)
        kept = [
            name
            for name in self.signals
            if name in wider.signals and (name in self.angles) == (name in wider.angles)
        ]
        old, new = ([each.signals.index(name) for name in kept] for each in (self, wider))
        tables.copy_signals(self._engine, wider._engine, old, new)
        wider.learning, wider.steps = self.learning, self.steps
        return wider

    def _settings(self) -> State:
        return {name: copy.copy(getattr(self, name)) for name in _SETTINGS}

    def _state(self) -> State:
        return {
            "settings": self._settings(),
            "learning": self.learning,
            "steps": self.steps,
            "learned": snapshot(tables.learned(self._engine)),
            "what_if": snapshot(self._what_if.learned()) if self._what_if else None,
        }

    @classmethod
    def _restored(cls, state: State) -> "Forecaster":
        forecaster, n_groups = cls(**state["settings"]), len(state["learned"]["joint.weights"])
        if n_groups != len(forecaster._engine.joint.covariances):
            forecaster._start(n_groups)
        forecaster.learning, forecaster.steps = state["learning"], int(state["steps"])
        restore(tables.learned(forecaster._engine), state["learned"])
        if forecaster._what_if and state["what_if"]:
            forecaster._what_if.restore(state["what_if"])
        return forecaster

    def _run(self, rows: Floats, ahead: Floats, details: Sequence[Floats] = _NO_DETAILS) -> Floats:
        asked = len(ahead)
        if self._what_if:
            ahead = np.concatenate([ahead, self._what_if.ahead])
        forecasts = np.empty((len(rows), len(ahead), len(self.signals)))
        is_short = len(rows) < threads.WORTHWHILE_ROWS
        advance = self._advance if is_short else partial(threads.run, self._engine)
        advance(rows, self.steps, ahead, forecasts, *details)
        self.steps += len(rows)
        if self._what_if:
            take = self._backlog.add if self._backlog else self._what_if.observe
            take(rows, forecasts, self._learning)
            return np.ascontiguousarray(forecasts[:, :asked])
        return forecasts

    def _answer(self, ahead: Floats, n_errors: int) -> tuple[Floats, Floats]:
        n_signals = len(self.signals)
        forecasts, errors = np.empty((len(ahead), n_signals)), np.empty((n_errors, n_signals))
        self._ask(ahead, forecasts, errors)
        return forecasts, errors

    def _sum_rule(self, discounts: ArrayLike) -> tuple[Floats, Floats]:
        """The last rule is kept, as a node asks for the same discounts at every step."""
        asked = discounts.tolist() if isinstance(discounts, np.ndarray) else discounts
        if asked != self._summed[0]:
            rule = readout.sum_rule(_real_discounts(discounts), self.max_horizon * self.rate)
            self._summed = (copy.copy(asked), *rule)
        return self._summed[1:]

    def _in_steps(self, horizons: ArrayLike) -> Floats:
        seconds = _seconds(horizons)
        if (seconds > self.max_horizon * (1 + 1e-9)).any():
            raise NextingError(
                f"horizon {seconds.max():g} s is past max_horizon, {self.max_horizon:g} s; "
                "ask for a shorter one, or start with a larger max_horizon"
            )
        return seconds * self.rate

    def _table(self, rows: ArrayLike) -> Floats:
        return as_array("rows", rows, np.float64, ("steps", self._width))


def _names(names: Iterable[str], what: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else None
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise NextingError(f'{what} must be a list of names, such as ["gyro_z"], not {names!r}')
    return [str(name) for name in listed]


def _check_columns(signals: list[str], inputs: list[str], angles: list[str]) -> None:
    columns = [*signals, *inputs]
    if not signals:
        raise NextingError("signals is empty; name at least one signal to forecast")
    for what, names, limit in (("signals", signals, MAX_SIGNALS), ("inputs", inputs, MAX_INPUTS)):
        if len(names) > limit:
            raise NextingError(
                f"{len(names):,} {what} are past the limit of {limit:,}; "
                "choose fewer, or share them among several forecasters"
            )
    if len(set(columns)) < len(columns):
        twice = next(name for name in columns if columns.count(name) > 1)
        raise NextingError(f'"{twice}" is named twice among signals and inputs; name it once')
    if unknown := sorted(set(angles) - set(columns)):
        raise NextingError(f'angle "{unknown[0]}" is not a signal or an input: {columns}')


def _plans(plan: ArrayLike, inputs: list[str]) -> Floats:
    shapes = ("steps", len(inputs)), ("plans", "steps", len(inputs))
    plans = as_array(f"the plan for {', '.join(inputs)}", plan, np.float64, *shapes)
    if not plans.shape[-2]:
        raise NextingError("the plan has no steps; give at least one, which is then held")
    if not np.isfinite(plans).all():
        *_, step, column = where = np.argwhere(~np.isfinite(plans))[0]
        raise NextingError(
            f'the plan has {plans[tuple(where)]} for "{inputs[column]}" at step {step}; '
            "every command must be a finite number"
        )
    return plans


def _wrap(values: Floats, turns: Floats, starts: Floats) -> None:
    """Wrap the signals that have a turn, in place. `starts` count turns."""
    for s in np.flatnonzero(turns):
        values[..., s] -= turns[s] * np.floor(values[..., s] / turns[s] - starts[s])


def _seconds(horizons: ArrayLike) -> Floats:
    seconds = as_vector("horizons", horizons)
    if not ((seconds > 0) & (seconds < np.inf)).all():
        raise NextingError(f"horizons must be positive times in seconds, not {seconds.tolist()}")
    return seconds


def _real_discounts(discounts: ArrayLike) -> Floats:
    asked = checked_discounts(discounts)
    if np.iscomplexobj(asked) or (asked < 0).any():
        raise NextingError(f"discounts must be from 0 up to, not including, 1; got {discounts!r}")
    return asked
