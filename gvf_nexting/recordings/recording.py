"""What bags and tables have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.events import Batch
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.stream.signals.expansion import Columns


class Topic(NamedTuple):
    name: str
    type: str
    messages: int
    rate: float | None


class Pace(NamedTuple):
    """The topic or column that the steps can follow."""

    name: str
    rate: float | None
    is_steady: bool


@dataclass(frozen=True)
class Selection:
    """Selectors, resolved against one recording."""

    selectors: tuple[str, ...]
    columns: Columns
    periods: tuple[float, ...]  # of each column, in seconds
    pace: Pace  # the trigger, or else the fastest source of a signal
    types: dict[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()  # unused topics that could be inputs
    notes: tuple[str, ...] = ()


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

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_damage(self, text: str) -> None:
        self.partial = True
        self.note(f"Partial recording: {text}")


class NothingToForecast(NextingError):
    """The recording is empty, or holds no numbers."""
