"""As much of the forecasts as fits on a page: an even sample, and all of each alarm's start."""

import base64

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.evaluation.alarms import Onset
from gvf_nexting.evaluation.evaluation import Evaluation
from gvf_nexting.evaluation.spool import Stretch
from gvf_nexting.nexting.forecaster import INTERVAL_90
from gvf_nexting.stream.model import Results

PAGE_BYTES = 2_600_000  # before base64
CLOSE_UP_STEPS = 150  # on each side of an alarm's start
MOST_CLOSE_UPS = 30

_TIME, _READING, _SAID = 0, 1, 2  # a point: then each horizon's forecast, then its half-width


class Excerpts:
    def __init__(self, evaluation: Evaluation) -> None:
        self._events, self._rate = evaluation.alarms.events, evaluation.rate
        self._signals = evaluation.signals
        self._lags = np.tile(evaluation.scorer.lags[evaluation.asked], 2)
        n_signals, readings = len(evaluation.signals), evaluation.spool.readings
        most_points = PAGE_BYTES // (16 + 2 * len(self._lags))
        self.strides = _strides(readings[:n_signals], most_points)
        self.event_times: dict[Onset, float] = {}
        self._seen = np.zeros(n_signals, np.int64)
        self._said = np.full((self._lags.max(), len(self._lags), n_signals), np.nan)
        self._recent = np.empty((0, _SAID + len(self._lags), n_signals))
        self._samples: list[list[Floats]] = [[] for _ in range(n_signals)]
        self._close_ups: dict[Onset, list[Floats]] = {}
        self._recording, self._origin, self._last_stamp = 0, evaluation.spool.starts[0], 0

    def add(self, stretch: Stretch, results: Results) -> None:
        points = self._points(stretch, results)
        is_reading = np.isfinite(points[:, _READING])
        counts = self._seen + np.cumsum(is_reading, axis=0)
        self._seen = counts[-1]
        for signal, sampled in enumerate((is_reading & (counts % self.strides == 0)).T):
            if sampled.any():
                self._samples[signal].append(points[sampled, :, signal])

        self._recent = np.concatenate([self._recent[-CLOSE_UP_STEPS:], points])
        steps = np.arange(len(points) - len(self._recent), len(points)) + stretch.first_step
        for onset in self._events:
            if onset not in self.event_times:
                self.event_times[onset] = float(self._recent[onset.step - steps[0], _TIME, 0])
                if len(self._close_ups) < MOST_CLOSE_UPS:
                    self._close_ups[onset] = []
        for onset, pieces in self._close_ups.items():
            if (near := abs(steps - onset.step) <= CLOSE_UP_STEPS).any():
                pieces.append(self._recent[near])

    def encoded(self, signal: int) -> dict[str, str]:
        """One signal's points in order of time, as report.js reads them."""
        pieces = [self._recent[:0, :, signal], *self._samples[signal]]
        for onset, close_up in self._close_ups.items():
            if self._signals[signal] in self._events[onset].signals[:1]:
                pieces += [piece[:, :, signal] for piece in close_up]
        points = np.concatenate(pieces)
        points = points[np.isfinite(points[:, _READING])]
        points = points[np.unique(points[:, _TIME], return_index=True)[1]]
        said = points[:, _SAID:].T.copy()
        said[: len(said) // 2] -= points[:, _READING]
        # Errors and widths need only three digits, so they travel as the top half of a float32.
        with np.errstate(over="ignore"):
            halves = said.astype("<f4").view("<u2")[:, 1::2]
        arrays = {"points": points[:, :_SAID].T.astype("<f8"), "said": halves}
        return {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}

    def _points(self, stretch: Stretch, results: Results) -> Floats:
        """(steps, point, signals): each reading, beside what had been forecast for it."""
        steps, n_signals = results.surprise.shape
        if stretch.after_break:
            self._said[:] = np.nan
        new = np.hstack([results.forecasts, INTERVAL_90 * results.expected_errors])
        history = np.concatenate([self._said, new])
        self._said = history[steps:]
        points = np.empty((steps, _SAID + len(self._lags), n_signals))
        points[:, _TIME] = self._seconds(stretch)[:, None]
        points[:, _READING] = stretch.rows[:, :n_signals]
        for k, lag in enumerate(self._lags):
            points[:, _SAID + k] = history[-lag - steps : -lag, k]
        return points

    def _seconds(self, stretch: Stretch) -> Floats:
        """From the start, with later recordings and rewinds laid end to end."""
        first = int(stretch.stamps[0])
        if stretch.first_step and (
            stretch.recording != self._recording or first < self._last_stamp
        ):
            self._origin += first - self._last_stamp - round(1e9 / self._rate)
        self._recording, self._last_stamp = stretch.recording, int(stretch.stamps[-1])
        return (stretch.stamps - self._origin) / 1e9


def _strides(readings: NDArray[np.int64], most_points: int) -> NDArray[np.int64]:
    """Thin the fastest signals first, until all of them fit."""
    each = max(int(readings.max()), 1)
    while each > 1 and np.minimum(readings, each).sum() > most_points:
        each = each * 9 // 10
    return np.maximum(-(-readings // each), 1)
