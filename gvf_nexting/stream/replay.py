"""A recording's messages, fed to the scheduler in batches, as the rows that a model steps on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.stream import scheduling
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.scheduler import StepScheduler
from gvf_nexting.stream.signals.commands import drives
from gvf_nexting.stream.timing import Pace, default_rate

_MAX_OVERSAMPLING = 1000


class MessageBatch(NamedTuple):
    messages: Array  # of scheduling.MESSAGE, in order of receipt
    values: Floats  # a row each, NaN where it has no reading
    progress: float  # the fraction of the recording read so far


class Replayable(Protocol):
    """What replay needs of a recording, whatever its format."""

    path: Path
    notes: list[str]

    def has(self, name: str) -> bool: ...
    def select(
        self, signals: Sequence[str], inputs: Sequence[str], trigger: str | None
    ) -> Selection: ...
    def messages(self, selection: Selection) -> Iterator[MessageBatch]: ...


class Chunk(NamedTuple):
    """Consecutive steps."""

    stamps: NDArray[np.int64]  # nanoseconds
    rows: Floats  # signals, then inputs; NaN where a step had no reading
    stale: NDArray[np.bool_]  # like rows: where the node would publish NaN
    after_break: bool  # a gap or a rewind lies between this chunk and the one before
    progress: float


class RowStream:
    """Iterates over chunks of rows. `notes` is complete once it has.

    With `missing_ok`, the signals and inputs are exact names, such as a model's, and those that
    the recording lacks are NaN throughout.
    """

    def __init__(
        self,
        recording: Replayable,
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
        self.selectors, self.types = selection.selectors, selection.types
        self.commands, self.pacer = selection.commands, selection.pace.name
        self.rate = _checked_rate(rate, selection.pace)
        self._mode = scheduling.TRIGGERED if trigger else scheduling.PACED

    @property
    def notes(self) -> list[str]:
        notes = (*self._recording.notes, *self._selection.notes, *self._own_notes)
        return list(dict.fromkeys(notes))

    def __iter__(self) -> Iterator[Chunk]:
        gaps, last = [], 0
        for chunk in self._chunks():
            if chunk.after_break and chunk.stamps[0] > last:
                gaps.append((int(chunk.stamps[0]) - last, last))
            last = int(chunk.stamps[-1])
            yield chunk
        if gaps:
            length, start = max(gaps)
            self._own_notes.append(
                f"Skipped {counted(len(gaps), 'gap')}; the longest lasts {length / 1e9:,.1f} s "
                f"from t = {start / 1e9:.3f} s. No forecast is scored across a gap."
            )

    def _chunks(self) -> Iterator[Chunk]:
        width = len(self._is_present)
        commands = [drives(topic, kind) for topic, kind in self.types.items()]
        scheduler = StepScheduler(width, max(len(self.types), 1), self.rate, self._mode, commands)
        for messages, values, progress in self._recording.messages(self._selection):
            if values.shape[1] < width:
                values, found = np.full((len(values), width), np.nan), values
                values[:, self._is_present] = found
            for info, rows, stale in scheduler.feed(messages, np.ascontiguousarray(values)):
                starts = [0, *(np.flatnonzero(info["after_break"][1:]) + 1)]
                for part in map(slice, starts, [*starts[1:], None]):
                    stamps, after_break = info["stamp"][part], bool(info["after_break"][part][0])
                    yield Chunk(
                        stamps.copy(), rows[part].copy(), stale[part].copy(), after_break, progress
                    )


def _checked_rate(given: float | None, pace: Pace) -> float:
    rate = default_rate([pace.rate]) if given is None else given
    if rate is None:
        raise NextingError(
            f"{pace.name} has no rate, because all its readings have the same time; give one with "
            "--rate, or choose other signals"
        )
    if not 1e-6 <= rate <= 1e6:
        raise NextingError(f"a rate of {rate:g} Hz is out of range; give one with --rate")
    if pace.rate and rate > _MAX_OVERSAMPLING * pace.rate:
        raise NextingError(
            f"a rate of {rate:g} Hz is over {_MAX_OVERSAMPLING} times that of {pace.name} "
            f"({pace.rate:.3g} Hz); lower it"
        )
    return float(rate)
