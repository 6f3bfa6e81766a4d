"""What bags and tables have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.events import Batch, Timeline
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.stream import scheduling
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.replay import MessageBatch


class Topic(NamedTuple):
    name: str
    type: str
    messages: int
    rate: float | None


AnyRecording = TypeVar("AnyRecording", bound="Recording")


class Recording(ABC):
    """A context manager, because reading may need temporary files. The original never changes."""

    is_bag: bool
    topics: list[Topic]

    def __init__(self, path: Path, files: Sequence[Path], options: ReadOptions) -> None:
        self.path = path
        self.files = list(files)
        self.partial = False
        self.notes: list[str] = []
        with ExitStack() as self._cleanup:  # kept open unless opening fails
            self._open(options)
            self._cleanup = self._cleanup.pop_all()

    def __enter__(self: AnyRecording) -> AnyRecording:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @abstractmethod
    def _open(self, options: ReadOptions) -> None:
        """Survey the files, and set `topics`."""

    @abstractmethod
    def signals_of(self, topic: Topic) -> list[str]:
        """What the whole topic expands to: nothing if it is bulk data or cannot be decoded."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether it holds the signal of that name."""

    @abstractmethod
    def select(
        self, signals: Sequence[str] = (), inputs: Sequence[str] = (), trigger: str | None = None
    ) -> Selection:
        """Resolve selectors. With no signals, choose the default ones."""

    @abstractmethod
    def batches(self, selection: Selection) -> Iterator[Batch]:
        """The selected readings, in the order in which they were written."""

    def messages(self, selection: Selection) -> Iterator[MessageBatch]:
        """The selected readings as the node would have received them."""
        timeline = Timeline(tolerance=round(1e9 * max(0.1, 3 / (selection.pace.rate or 30))))
        width = len(selection.columns.signals) + len(selection.columns.inputs)
        for events in timeline.order(self.batches(selection), max(len(selection.types), 1)):
            messages = np.zeros(len(events) if events else 1, scheduling.MESSAGE)
            if events:
                messages["topic"], messages["paces"] = events.topics, events.paces
                messages["stamp"] = events.stamps if events.headers is None else events.headers
                messages["receipt"] = events.stamps
            else:
                messages["topic"] = scheduling.FINISH
            values = events.values if events else np.empty((1, width))
            yield MessageBatch(messages, values, timeline.progress)
        for note in timeline.notes():
            self.note(note)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_damage(self, text: str) -> None:
        self.partial = True
        self.note(f"Partial recording: {text}")


class NothingToForecast(NextingError):
    """The recording is empty, or holds no numbers."""
