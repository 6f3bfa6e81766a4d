"""One file of a bag, seen as blocks of messages in the order in which they were written.

rosbags' AnyReader cannot serve here: it refuses a whole bag for one bad definition or a missing
end, trusts metadata that is often wrong, and sorts a rewind away.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Record = tuple[int, int, bytes]  # topic, time of receipt in nanoseconds, serialised message


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # "cdr", "ros1", "json", or one that cannot be decoded
    definition: str  # .msg or IDL text, if the bag has it
    is_latched: bool


class Block(NamedTuple):
    offset: int  # where it is, in the terms of its kind of file
    length: int
    start: int  # its earliest and latest stamps
    end: int
    channels: frozenset[int]


class Damaged(Exception):
    """Part of a file cannot be read."""


class Storage(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.counts: Counter[int] = Counter()
        self.blocks: list[Block] = []
        self.is_whole = True
        self.notes: list[str] = []
        self._survey()
        for stray in self.counts.keys() - self.channels.keys():
            self.is_whole = False
            del self.counts[stray]

    @abstractmethod
    def _survey(self) -> None:
        """Fill in the attributes, reading as little as the file allows."""

    @abstractmethod
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        """A block's messages on the given channels, each labelled as the mapping says."""

    def close(self) -> None:  # noqa: B027 (most hold nothing open)
        """Release the file."""

    def _add_block(
        self, offset: int, length: int, counts: Mapping[int, int], stamps: Sequence[int]
    ) -> None:
        if counts:
            self.counts.update(counts)
            self.blocks.append(Block(offset, length, min(stamps), max(stamps), frozenset(counts)))


def is_latched(qos_profiles: str) -> bool:
    return "durability: 1" in qos_profiles or "durability: transient_local" in qos_profiles
