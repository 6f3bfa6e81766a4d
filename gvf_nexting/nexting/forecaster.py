"""Signals in, forecasts out."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting import storage
from gvf_nexting.errors import NextingError
from gvf_nexting.nexting.basis import checked_discounts
from gvf_nexting.nexting.engine import Engine

Floats = NDArray[np.float64]

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
SURPRISE_ALARM = 5.0
MAX_SIGNALS = 2000  # signals and inputs together
MAX_HORIZON_STEPS = 1_000_000
FORMAT_VERSION = 1


class Outlook(NamedTuple):
    """All that was said after each of several rows. Every array has a leading steps axis."""

    forecasts: Floats  # (steps, horizons, signals)
    expected_errors: Floats  # (steps, horizons, signals)
    surprise: Floats  # (steps, signals)
    values: Floats  # (steps, discounts, signals)


class Forecaster:
    """Forecasts of every signal at any horizon, inferred from GVFs that are learned online.

    A row holds one reading for each signal, then one for each input; NaN or infinity means no
    reading. Inputs help the forecasts but are not forecast. `angles` names the signals and inputs
    that wrap at ±π. Horizons are in seconds and `rate` is in rows per second.
    """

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
        self.rate = _positive(rate, "rate")
        if max_horizon is None:
            max_horizon = 2 * max(_seconds(horizons).tolist(), default=0.5)
        self.max_horizon = _positive(max_horizon, "max_horizon")
        if self.max_horizon * self.rate > MAX_HORIZON_STEPS:
            raise NextingError(
                f"max_horizon {self.max_horizon:g} s is more than {MAX_HORIZON_STEPS:,} steps at "
                f"{self.rate:g} Hz; shorten the horizons or lower the rate"
            )
        self.learning = True
        self.horizons = horizons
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
    def steps(self) -> int:
        """How many rows it has been given."""
        return self._engine.steps

    def step(self, row: ArrayLike) -> Floats:
        """(columns,) -> (horizons, signals): learn from a row, and forecast from it."""
        rows = self._readings(row, ndim=1)[None]
        return np.asarray(self._engine.run(rows, self._ahead, self.learning)[0])

    def run(self, rows: ArrayLike) -> Floats:
        """(steps, columns) -> (steps, horizons, signals): the same as repeated `step`."""
        return self._engine.run(self._readings(rows, ndim=2), self._ahead, self.learning)

    def outlook(self, rows: ArrayLike, discounts: ArrayLike = ()) -> Outlook:
        """`run`, with each step's expected errors, surprise and discounted sums as well."""
        table, asked = self._readings(rows, ndim=2), _real_discounts(discounts)
        return Outlook(*self._engine.outlook(table, self._ahead, asked, self.learning))

    def forecast(self, horizons: ArrayLike) -> Floats:
        """(horizons, signals): forecasts from the last row, for any horizon up to the maximum."""
        return self._engine.forecast(self._in_steps(horizons))

    def value(self, discounts: ArrayLike) -> Floats:
        """(discounts, signals): the forecast of `Σ_j discount**j · y[t + 1 + j]`."""
        return self._engine.value(_real_discounts(discounts))

    @property
    def expected_error(self) -> Floats:
        """(horizons, signals): how far off each of the last forecasts is expected to be."""
        return self._engine.expected_error(self._ahead)

    @property
    def surprise(self) -> Floats:
        """(signals,): how unlike its forecasts each signal has just been; see SURPRISE_ALARM."""
        return self._engine.surprise()

    @property
    def skill(self) -> Floats:
        """(horizons, signals): recent mean squared error over persistence's. Below 1 is useful."""
        return self._engine.skill(self._ahead)

    def interrupt(self) -> None:
        """Mark a gap or a jump in time. What was learned stays, and nothing is learned across."""
        self._engine.interrupt()

    def reset(self) -> None:
        """Forget everything."""
        wraps = np.isin([*self.signals, *self.inputs], self.angles)
        self._engine = Engine(len(self.signals), wraps, self.max_horizon * self.rate)

    def state(self) -> storage.State:
        """A copy of everything, which `from_state` carries on from."""
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return {"settings": settings, "learning": self.learning, "learned": self._engine.state()}

    @classmethod
    def from_state(cls, state: storage.State) -> "Forecaster":
        try:
            forecaster = cls(**state["settings"])
            forecaster.learning = bool(state["learning"])
            forecaster._engine.restore(state["learned"])
        except (KeyError, TypeError, ValueError) as error:
            raise NextingError(
                f"the saved forecaster is damaged ({error}); restore it or start afresh"
            ) from error
        return forecaster

    def save(self, path: storage.PathLike) -> None:
        storage.save(path, "forecaster", FORMAT_VERSION, self.state())

    @classmethod
    def load(cls, path: storage.PathLike) -> "Forecaster":
        return cls.from_state(storage.load(path, "forecaster", FORMAT_VERSION))

    def _in_steps(self, horizons: ArrayLike) -> Floats:
        seconds = _seconds(horizons)
        if (seconds > self.max_horizon * (1 + 1e-9)).any():
            raise NextingError(
                f"horizon {seconds.max():g} s is past max_horizon, {self.max_horizon:g} s; "
                "ask for a shorter one, or start with a larger max_horizon"
            )
        return seconds * self.rate

    def _readings(self, rows: ArrayLike, ndim: int) -> Floats:
        try:
            table = np.ascontiguousarray(rows, np.float64)
        except (TypeError, ValueError) as error:
            raise NextingError(f"rows must hold numbers only, in equal rows: {error}") from error
        width = len(self.signals) + len(self.inputs)
        if ndim == 2 and table.shape == (0,):
            return table.reshape(0, width)
        if table.ndim != ndim or table.shape[-1] != width:
            wanted = f"({width},)" if ndim == 1 else f"(steps, {width})"
            raise NextingError(
                f"expected shape {wanted}, for {len(self.signals)} signals and then "
                f"{len(self.inputs)} inputs, but got {table.shape}"
            )
        return table if table.flags.writeable else table.copy()  # or Numba compiles again


_SETTINGS = ("signals", "rate", "horizons", "max_horizon", "inputs", "angles")


def _names(names: Iterable[str], what: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else None
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise NextingError(f'{what} must be a list of names, such as ["gyro_z"], not {names!r}')
    return [str(name) for name in listed]


def _check_columns(signals: list[str], inputs: list[str], angles: list[str]) -> None:
    columns = [*signals, *inputs]
    if not signals:
        raise NextingError("signals is empty; name at least one signal to forecast")
    if len(columns) > MAX_SIGNALS:
        raise NextingError(
            f"{len(columns):,} signals and inputs are past the limit of {MAX_SIGNALS:,}; "
            "choose fewer, or share them among several forecasters"
        )
    if len(set(columns)) < len(columns):
        twice = next(name for name in columns if columns.count(name) > 1)
        raise NextingError(f'"{twice}" is named twice among signals and inputs; name it once')
    if unknown := sorted(set(angles) - set(columns)):
        raise NextingError(f'angle "{unknown[0]}" is not a signal or an input: {columns}')


def _positive(value: float, name: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 < value < math.inf:
        raise NextingError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def _seconds(horizons: ArrayLike) -> Floats:
    problem = "horizons must be a list of positive times in seconds, not {!r}"
    try:
        seconds = np.array(horizons, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise NextingError(problem.format(horizons)) from error
    if seconds.ndim != 1 or not ((seconds > 0) & (seconds < np.inf)).all():
        raise NextingError(problem.format(horizons))
    return seconds


def _real_discounts(discounts: ArrayLike) -> Floats:
    asked = checked_discounts(discounts)
    if np.iscomplexobj(asked) or (asked < 0).any():
        raise NextingError(f"discounts must be from 0 up to, not including, 1; got {discounts!r}")
    return asked
