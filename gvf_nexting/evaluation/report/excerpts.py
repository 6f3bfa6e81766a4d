"""The readings and forecasts of a run, cut down to fit a page without hiding any of them.

Where there are too many, neighbours are joined into a bin that keeps their lowest and highest
values. No bin spans a gap, and the readings around the largest alarms stay apart.
"""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.evaluation.evaluation import Evaluation
from gvf_nexting.evaluation.spool import Stretch
from gvf_nexting.nexting.forecaster import INTERVAL_90
from gvf_nexting.stream.model import Results

PAGE_BYTES = 14_000_000  # of readings and forecasts, before compression; higher bins fewer logs
CLOSE_UP_STEPS = 150  # kept whole on each side of an alarm's start and end
_CLOSE_UPS = 400  # over all signals; higher makes a page with many alarms larger
_GAP = 2.5  # times a signal's longer intervals is drawn as a gap; higher bridges longer dropouts


class Excerpts:
    """Parks each signal's steps in `file` until the run has ended and its alarms are known."""

    def __init__(self, evaluation: Evaluation, file: IO[bytes]) -> None:
        self._file, self._rate, self._steps = file, evaluation.rate, evaluation.spool.steps
        self._lags = evaluation.scorer.lags[evaluation.asked]
        self._counts = evaluation.spool.readings[: len(evaluation.signals)]
        said = ("forecasts", "f8", self._lags.shape), ("widths", "f4", self._lags.shape)
        self._step = np.dtype([("reading", "f8"), *said])
        self._micros = np.empty(self._steps, np.int64)
        self._breaks = [0]
        self._recording, self._origin, self._last_stamp = 0, evaluation.spool.starts[0], 0

    def add(self, stretch: Stretch, results: Results) -> None:
        first, count = stretch.first_step, len(stretch.rows)
        self._micros[first : first + count] = self._from_start(stretch) // 1000
        self._breaks += [first] * stretch.after_break
        steps = np.empty((len(self._counts), count), self._step)
        steps["reading"] = stretch.rows[:, : len(steps)].T
        steps["forecasts"] = results.forecasts.transpose(2, 0, 1)
        with np.errstate(over="ignore"):
            steps["widths"] = INTERVAL_90 * results.expected_errors.transpose(2, 0, 1)
        for signal, own in enumerate(steps):
            self._file.seek((signal * self._steps + first) * self._step.itemsize)
            self._file.write(own.tobytes())

    def seconds(self, step: int) -> float:
        """Where a step lies on the plots."""
        return int(self._micros[min(step, self._steps - 1)]) / 1e6

    def encoded(self, close_ups: Sequence[tuple[int, int]]) -> Iterator[str]:
        """Each signal's bins. `close_ups` are (signal, step), the most important first."""
        sizes = _bin_sizes(self._counts, PAGE_BYTES // (8 + 4 * len(self._lags)))
        episodes = np.searchsorted(self._breaks, np.arange(self._steps), "right")
        for signal, size in enumerate(sizes):
            self._file.seek(signal * self._steps * self._step.itemsize)
            own = np.frombuffer(self._file.read(self._steps * self._step.itemsize), self._step)
            read = np.flatnonzero(np.isfinite(own["reading"]))
            if not len(read):
                yield ""
                continue
            whole = np.zeros(self._steps, bool)
            for step in (step for whose, step in close_ups[:_CLOSE_UPS] if whose == signal):
                whole[max(step - CLOSE_UP_STEPS, 0) : step + CLOSE_UP_STEPS + 1] = True
            after_gap = _after_gap(read, episodes[read], size)
            starts = np.flatnonzero((np.arange(len(read)) % size == 0) | after_gap | whole[read])
            starts = np.union1d(starts, np.flatnonzero(whole[read[:-1]]) + 1)
            columns = self._columns(own, read, episodes, starts, after_gap)
            packed = zlib.compress(b"".join(column.tobytes() for column in columns), 3)
            yield base64.b64encode(packed).decode()

    def _columns(
        self, own: Array, read: Array, episodes: Array, starts: Array, after_gap: Array
    ) -> Iterator[Array]:
        """As bins.js reads them. What a bin of one reading would repeat is 0, which packs well."""

        def extremes(values: Array) -> tuple[Floats, Floats]:
            return np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)

        counts = np.diff(starts, append=len(read))
        (first, last), (low, high) = extremes(self._micros[read]), extremes(own["reading"][read])
        several = counts > 1
        for column in np.diff(first, prepend=0), last - first, low, np.where(several, high, 0):
            yield column.astype("<f8")
        yield (several + 2 * after_gap[starts]).astype("<u2")
        for h, lag in enumerate(self._lags):
            made = np.maximum(read - lag, 0)
            counted = (read >= lag) & (episodes[made] == episodes[read])
            forecasts = np.where(counted, own["forecasts"][made, h], np.nan)
            widths, (lowest, highest) = own["widths"][made, h], extremes(forecasts)
            floor, ceiling = extremes(forecasts - widths)[0], extremes(forecasts + widths)[1]
            yield from map(_three_digits, (lowest - low, lowest - floor))
            yield from (_three_digits(several * d) for d in (highest - high, ceiling - highest))

    def _from_start(self, stretch: Stretch) -> NDArray[np.int64]:
        """In nanoseconds, with later recordings and rewinds laid end to end."""
        first = int(stretch.stamps[0])
        if stretch.first_step and (
            stretch.recording != self._recording or first < self._last_stamp
        ):
            self._origin += first - self._last_stamp - round(1e9 / self._rate)
        self._recording, self._last_stamp = stretch.recording, int(stretch.stamps[-1])
        return stretch.stamps - self._origin


def _after_gap(steps: Array, episodes: Array, bin_size: int) -> NDArray[np.bool_]:
    """Which readings follow a break, or a silence that is longer than usual and than a bin."""
    intervals = np.diff(steps)
    usual, longer = np.percentile(intervals, [50, 90]) if len(intervals) else (1, 1)
    is_silence = intervals > max(_GAP * longer, bin_size * usual)
    return np.append(True, is_silence | (np.diff(episodes) > 0))


def _three_digits(distances: Floats) -> Array:
    """The top half of a float32, to the nearest. Adding 0 turns −0 into 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        bits = (distances + 0.0).astype("<f4").view("<u4")
    return np.asarray((bits + 0x8000) >> 16, "<u2")


def _bin_sizes(readings: NDArray[np.int64], most_bins: int) -> NDArray[np.int64]:
    """Bin the fastest signals first, until all of them fit. A bin costs as much as two readings."""
    each = max(int(readings.max()), 1)
    while each > 1 and np.minimum(readings, each).sum() > most_bins:
        each = each * 9 // 10
    return np.where(readings > each, -(-2 * readings // each), 1)
