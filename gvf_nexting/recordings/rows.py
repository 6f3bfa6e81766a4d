"""A recording as the rows that the learner steps on."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.recordings.events import EARLIEST, Timeline
from gvf_nexting.recordings.recording import Pace, Recording
from gvf_nexting.recordings.steps import ClockStepper, Stepper, Steps, TriggerStepper
from gvf_nexting.stream.timing import default_rate, longest_pause, patience

_MAX_OVERSAMPLING = 1000
_SAME_RATE = 0.02


class Chunk(NamedTuple):
    stamps: NDArray[np.int64]  # nanoseconds
    rows: NDArray[np.float64]  # signals, then inputs; NaN where a step had no reading
    after_break: bool  # a gap or a rewind lies between this chunk and the one before
    progress: float
    stale: NDArray[np.bool_] | None = None  # like rows: where a column has stopped, if any has


class RowStream:
    """Iterates over chunks of rows. `notes` is complete once it has.

    With `missing_ok`, the signals and inputs are exact names, such as a model's, and those that
    the recording lacks are NaN throughout.
    """

    def __init__(
        self,
        recording: Recording,
        signals: Sequence[str] = (),
        inputs: Sequence[str] = (),
        rate: float | None = None,
        trigger: str | None = None,
        *,
        missing_ok: bool = False,
    ) -> None:
        missing = {name for name in (*signals, *inputs) if missing_ok and not recording.has(name)}
        if missing and missing.issuperset(signals):
            raise NextingError(
                f"{recording.path} has none of the model's signals ({listed(signals, 5)}); "
                "use a recording of the same robot"
            )
        present = ([name for name in names if name not in missing] for names in (signals, inputs))
        self._recording = recording
        self._selection = selection = recording.select(next(present), next(present), trigger)
        self.signals, self.inputs, self.angles = selection.columns
        self._own_notes: list[str] = []
        if missing:
            self.signals, self.inputs = tuple(signals), tuple(inputs)
            self._own_notes.append(f"{recording.path} lacks {listed(sorted(missing))}.")
        self._is_present = np.array([name not in missing for name in self.signals + self.inputs])
        self._patience = np.zeros(len(self._is_present))
        self._patience[self._is_present] = [patience(p) for p in selection.periods]
        self.selectors, self.types = selection.selectors, selection.types
        self.commands = selection.commands
        pace = selection.pace
        self.rate = _checked_rate(default_rate([pace.rate]) if rate is None else rate, pace)
        self._own_rate = pace.rate or self.rate
        self._is_triggered = bool(trigger)
        follows = pace.is_steady and math.isclose(self.rate, self._own_rate, rel_tol=_SAME_RATE)
        self.pacer = pace.name if trigger or follows else None

    @property
    def notes(self) -> list[str]:
        notes = (*self._recording.notes, *self._selection.notes, *self._own_notes)
        return list(dict.fromkeys(notes))

    def __iter__(self) -> Iterator[Chunk]:
        stepper, watch = self._stepper(), _StaleWatch(self._patience)
        timeline = Timeline(tolerance=round(1e9 * max(0.1, 3 / self._own_rate)))
        batches = self._recording.batches(self._selection)
        for events in timeline.order(batches, topics=max(len(self.types), 1)):
            for steps in stepper.finish() if events is None else stepper.feed(events):
                steps = steps._replace(rows=self._widened(steps.rows))
                yield Chunk(*steps, timeline.progress, watch.stale(steps))
        self._own_notes += _describe(timeline, stepper)

    def _widened(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._is_present.all():
            return np.ascontiguousarray(rows)
        wide = np.full((len(rows), len(self._is_present)), np.nan)
        wide[:, self._is_present] = rows
        return wide

    def _stepper(self) -> Stepper:
        if self._is_triggered:
            return TriggerStepper(round(1e9 * longest_pause(self.rate)))
        pause = round(1e9 * longest_pause(min(self.rate, self._own_rate)))
        return ClockStepper(pause, round(1e9 / self.rate), follows=self.pacer is not None)


class _StaleWatch:
    def __init__(self, seconds: NDArray[np.float64]) -> None:
        self._patience = np.minimum(seconds * 1e9, -EARLIEST // 2).astype(np.int64)
        self._heard = np.full(len(seconds), EARLIEST)

    def stale(self, steps: Steps) -> NDArray[np.bool_] | None:
        heard = np.where(np.isnan(steps.rows), EARLIEST, steps.stamps[:, None])
        if not steps.after_break:
            heard[0] = np.maximum(heard[0], self._heard)
        np.maximum.accumulate(heard, out=heard)
        self._heard = heard[-1].copy()
        stale: NDArray[np.bool_] = heard + self._patience < steps.stamps[:, None]
        return stale if stale.any() else None


def _checked_rate(rate: float | None, pace: Pace) -> float:
    source, own_rate, _ = pace
    if rate is None:
        raise NextingError(
            f"{source} has no rate, because all its readings have the same time; give one with "
            "--rate, or choose other signals"
        )
    if not 1e-6 <= rate <= 1e6:
        raise NextingError(f"a rate of {rate:g} Hz is out of range; give one with --rate")
    if own_rate and rate > _MAX_OVERSAMPLING * own_rate:
        raise NextingError(
            f"a rate of {rate:g} Hz is over {_MAX_OVERSAMPLING} times that of {source} "
            f"({own_rate:.3g} Hz); lower it"
        )
    return float(rate)


def _describe(timeline: Timeline, stepper: Stepper) -> Iterator[str]:
    if stepper.gaps:
        start, end = max(stepper.gaps, key=lambda gap: gap[1] - gap[0])
        yield (
            f"Skipped {counted(len(stepper.gaps), 'gap')}; the longest lasts "
            f"{(end - start) / 1e9:,.1f} s from t = {start / 1e9:.3f} s. No forecast is scored "
            "across a gap."
        )
    if timeline.rewinds:
        yield (
            f"Time jumps back {counted(timeline.rewinds, 'time')}; each stretch is replayed in "
            "turn, and no forecast is scored across a jump."
        )
    if timeline.late:
        yield f"Put {counted(timeline.late, 'reading')} back into the order of time."
    if timeline.repeats:
        yield (
            f"Found {counted(timeline.repeats, 'repeated stamp')}; of the readings within one "
            "step, the last is used."
        )
