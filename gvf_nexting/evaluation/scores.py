"""Online scores: a forecast is kept as it was made, and judged when its reading arrives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import lean_kernel
from gvf_nexting.common.statistics import ratio
from gvf_nexting.nexting.readings import wrapped

PARTS = 40  # equal parts of the run, which are the points of a learning curve
WARM_UP_PARTS = PARTS // 5  # the score is over the last 80%

# What is kept of a forecast until its reading arrives.
_FORECAST, _HALF_WIDTH, _RIVAL, _LAST_READING = range(4)


class Totals(NamedTuple):
    """Sums over the scored forecasts; the last two axes are horizons and signals."""

    scored: Floats
    squared_error: Floats
    persistence: Floats
    rival: Floats
    covered: Floats

    def mean(self, total: Floats) -> Floats:
        return ratio(total, self.scored)

    def relative(self, total: Floats) -> Floats:
        """As a share of persistence's error; NaN for a signal that never moves."""
        return ratio(total, self.persistence)


class Scorer:
    """Scores `total_steps` rows, a stretch at a time. Only real readings are targets."""

    def __init__(self, lags: Sequence[int], is_angle: Sequence[bool], total_steps: int) -> None:
        self.lags = np.array(lags, np.int64)
        self._turns = np.where(is_angle, 2 * np.pi, 0.0)
        self._total_steps, self._step = total_steps, 0
        self._sums = np.zeros((PARTS, len(lags), len(is_angle), len(Totals._fields)))
        self._pending = np.full((self.lags.sum(), len(is_angle), 4), np.nan)
        self._last_readings = np.full(len(is_angle), np.nan)
        self._moments = np.zeros((len(is_angle), 3))  # count, mean, sum of squared deviations

    def add(self, rows: Floats, forecasts: Floats, half_widths: Floats, rival: Floats) -> None:
        """Take (steps, signals) readings, and what was said after each: (steps, lags, signals)."""
        # One memory layout, and so one compilation.
        rows, forecasts, rival = map(np.ascontiguousarray, (rows, forecasts, rival))
        self._turns = seen_turns(self._turns, rows)
        _score(
            rows,
            forecasts,
            half_widths,
            rival,
            self._step,
            self._total_steps,
            self.lags,
            self._turns,
            self._pending,
            self._last_readings,
            self._moments,
            self._sums,
        )
        self._step += len(rows)

    def interrupt(self) -> None:
        """Nothing that was forecast before a gap is judged after it."""
        self._pending[:] = self._last_readings[:] = np.nan

    @property
    def by_part(self) -> Totals:
        return Totals(*np.moveaxis(self._sums, -1, 0))

    @property
    def totals(self) -> Totals:
        return Totals(*(total[WARM_UP_PARTS:].sum(axis=0) for total in self.by_part))

    @property
    def explained(self) -> Floats:
        """(lags, signals): the share of each signal's variance that the forecasts explain."""
        totals = self.totals
        return 1 - ratio(totals.mean(totals.squared_error), self.variances)

    @property
    def variances(self) -> Floats:
        """Of each signal's readings after the warm-up; of an angle, around the circle."""
        return ratio(self._moments[:, 2], self._moments[:, 0])


def seen_turns(turns: Floats, rows: Floats) -> Floats:
    """After what each column wraps, or 0: 360 once an angle has read too large for radians."""
    in_degrees = (turns > 0) & (np.count_nonzero(np.abs(rows) > 1.01 * 2 * np.pi, axis=0) > 2)
    return np.where(in_degrees, 360.0, turns)


@lean_kernel
def _score(
    rows: Floats,
    forecasts: Floats,
    half_widths: Floats,
    rival: Floats,
    first_step: int,
    total_steps: int,
    lags: NDArray[np.int64],
    turns: Floats,
    pending: Floats,
    last_readings: Floats,
    moments: Floats,
    sums: Floats,
) -> None:
    """`pending` holds one ring for each lag, end to end."""
    for t in range(len(rows)):
        step = first_step + t
        for s in range(rows.shape[1]):
            if not np.isfinite(rows[t, s]):
                continue
            last_readings[s] = rows[t, s]
            if step * PARTS // total_steps >= WARM_UP_PARTS:
                shift = wrapped(rows[t, s] - moments[s, 1], turns[s])
                moments[s, 0] += 1
                moments[s, 1] += shift / moments[s, 0]
                moments[s, 2] += shift * shift * (1 - 1 / moments[s, 0]) * (moments[s, 0] > 1)
        ring = 0
        for h in range(len(lags)):
            due = pending[ring + step % lags[h]]
            totals = sums[max(step - lags[h], 0) * PARTS // total_steps, h]
            ring += lags[h]
            for s in range(rows.shape[1]):
                reading, turn = rows[t, s], turns[s]
                if np.isfinite(reading) and not np.isnan(due[s, _FORECAST] + due[s, _LAST_READING]):
                    error = wrapped(reading - due[s, _FORECAST], turn)
                    totals[s, 0] += 1
                    totals[s, 1] += error**2
                    totals[s, 2] += wrapped(reading - due[s, _LAST_READING], turn) ** 2
                    totals[s, 3] += wrapped(reading - due[s, _RIVAL], turn) ** 2
                    totals[s, 4] += abs(error) <= due[s, _HALF_WIDTH]
                due[s, _FORECAST] = forecasts[t, h, s]
                due[s, _HALF_WIDTH] = half_widths[t, h, s]
                due[s, _RIVAL] = rival[t, h, s]
                due[s, _LAST_READING] = last_readings[s]
