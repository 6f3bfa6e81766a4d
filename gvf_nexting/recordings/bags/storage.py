"""One file of a bag, seen as blocks of messages that can be read one at a time.

The files are walked here, not by rosbags, which refuses a file that was cut short, sorts away a
rewind, and holds a ROS 1 bag's whole index in memory. It still parses and decodes the messages.
"""

import bz2
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import zstandard

Record = tuple[int, int, bytes]  # topic, time of receipt in nanoseconds, serialised message

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # "cdr", "ros1", or one that cannot be decoded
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
        self._survey()

    @abstractmethod
    def _survey(self) -> None:
        """Fill in the attributes, reading as little as the file allows."""

    @abstractmethod
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        """A block's messages on the given channels, each labelled as the mapping says."""

    def _add_block(
        self, offset: int, length: int, counts: Mapping[int, int], stamps: Sequence[int]
    ) -> None:
        if counts:
            self.counts.update(counts)
            self.blocks.append(Block(offset, length, min(stamps), max(stamps), frozenset(counts)))


def written_size(path: Path) -> int:
    """A file's size, less the zeros that a power cut leaves where data was still to be written."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while size:
            start = file.seek(max(size - (1 << 16), 0))
            size = start + len(file.read(size - start).rstrip(b"\0"))
            if size > start:
                break
    return size


def is_latched(qos_profiles: str) -> bool:
    return "durability: 1" in qos_profiles or "durability: transient_local" in qos_profiles


def decompress(method: str, data: bytes) -> bytes:
    """As much as the data holds, even if it was cut short."""
    try:
        if method == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
        if method == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data))
        if method == "bz2":
            return bz2.BZ2Decompressor().decompress(data)
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise Damaged(str(error)) from None
    if method not in ("", "none"):
        raise Damaged(f'unknown compression "{method}"')
    return data
