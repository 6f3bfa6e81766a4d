"""ROS 1 bags, with or without the index that a clean shutdown writes."""

import io
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np
from rosbags.rosbag1.reader import Header, ReaderError, RecordType

from gvf_nexting.recordings.bags.storage import (
    Block,
    Channel,
    Damaged,
    Record,
    Storage,
    decompress,
    written_size,
)

_MAGIC = b"#ROSBAG V2.0\n"
_LENGTH = struct.Struct("<I")
_MESSAGE_HEADER_SIZE = 38  # its fields are always op, conn and time, though in any order
_IS_MESSAGE = b"\4\0\0\0op=\2"


class Ros1Storage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        return _messages(self._contents(block.offset, block.length), topics)

    def _survey(self) -> None:
        with self.path.open("rb") as file:
            if file.readline(32) != _MAGIC:
                raise Damaged("only version 2.0 of the ROS 1 format is supported")
            try:
                header = Header.read(file, RecordType.BAGHEADER)
            except ReaderError as error:
                raise Damaged(str(error)) from None
            if header.get("encryptor"):
                raise Damaged("it is encrypted; use `rosbag decrypt` first")
            file.seek(_length(file), io.SEEK_CUR)
            size = written_size(self.path)
            is_indexed = 0 < header.get_uint64("index_pos") <= size
            chunks = self._walk(file, size, is_indexed)
        if not is_indexed or len(self.channels) < header.get_uint32("conn_count"):
            self.is_whole = False
            self._scan(chunks)

    def _walk(self, file: BinaryIO, size: int, is_indexed: bool) -> list[tuple[int, int]]:
        """Find the chunks, and make a block of each from the index records that follow it."""
        chunks: list[tuple[int, int]] = []
        counts: Counter[int] = Counter()
        stamps: list[int] = []
        for offset, header, length in _records(file, size):
            kind = header.get_uint8("op")
            if kind == RecordType.CHUNK:
                if chunks:
                    self._add_block(*chunks[-1], counts, stamps)
                counts, stamps = Counter(), []
                # A chunk's length is written last, so the one in progress claims none.
                if not length and not is_indexed:
                    return [*chunks, (offset, size - file.tell())]
                chunks.append((offset, length))
            elif kind == RecordType.IDXDATA and length:
                entries = np.frombuffer(file.read(length - length % 12), "<u4").reshape(-1, 3)
                times = entries[:, 0].astype(np.int64) * 10**9 + entries[:, 1]
                counts[header.get_uint32("conn")] += len(times)
                stamps += [int(times.min()), int(times.max())] if len(times) else []
            elif kind == RecordType.CONNECTION:
                self._add_channel(header, file)
        if chunks:
            self._add_block(*chunks[-1], +counts, stamps)
        return chunks

    def _scan(self, chunks: list[tuple[int, int]]) -> None:
        self.blocks, self.counts = [], Counter()
        for chunk in chunks:
            try:
                contents = self._contents(*chunk)
            except Damaged:
                continue
            if _LENGTH.pack(4) + b"op=\7" in contents:
                stream = io.BytesIO(contents)
                for _, header, _ in _records(stream, len(contents)):
                    if header.get_uint8("op") == RecordType.CONNECTION:
                        self._add_channel(header, stream)
            found = _messages(contents, {channel: channel for channel in self.channels})
            counts = Counter(channel for channel, _, _ in found)
            self._add_block(*chunk, counts, [stamp for _, stamp, _ in found])

    def _contents(self, offset: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            method = Header.read(file).get_string("compression")
            file.seek(_LENGTH.size, io.SEEK_CUR)
            return decompress(method, file.read(length))

    def _add_channel(self, header: Header, stream: BinaryIO) -> None:
        stream.seek(-_LENGTH.size, io.SEEK_CUR)  # the record's data is laid out as a header
        try:
            details = Header.read(stream)
        except ReaderError:
            return  # cut short
        self.channels[header.get_uint32("conn")] = Channel(
            header.get_string("topic"),
            details.get_string("type"),
            "ros1",
            details["message_definition"].decode(errors="replace"),
            details.get("latching") == b"1",
        )


def _length(stream: BinaryIO) -> int:
    return int.from_bytes(stream.read(_LENGTH.size), "little")


def _records(stream: BinaryIO, size: int) -> Iterator[tuple[int, Header, int]]:
    """Each record's offset, header and length, with the stream at its data."""
    while (offset := stream.tell()) < size:
        try:
            header = Header.read(stream)
        except ReaderError:
            return
        length, start = _length(stream), stream.tell()
        if "op" not in header:
            return
        yield offset, header, min(length, size - start)
        stream.seek(start + length)


def _messages(contents: bytes, topics: Mapping[int, int]) -> list[Record]:
    found = []
    length_at, pair_at = _LENGTH.unpack_from, struct.Struct("<II").unpack_from
    op = conn = time = 0  # where these fields are in a message's header
    position, size = 0, len(contents)
    while position + 8 <= size:
        (header_size,) = length_at(contents, position)
        start = position + header_size + 8
        if start > size:
            break
        end = start + length_at(contents, start - 4)[0]
        if header_size == _MESSAGE_HEADER_SIZE and end <= size:
            if not op and _IS_MESSAGE in (header := contents[position:start]):
                op = header.index(_IS_MESSAGE)
                conn, time = header.find(b"\t\0\0\0conn=") + 9, header.find(b"\r\0\0\0time=") + 9
            if op and contents.startswith(_IS_MESSAGE, position + op):
                (channel,) = length_at(contents, position + conn)
                if channel in topics:
                    seconds, nanoseconds = pair_at(contents, position + time)
                    stamp = seconds * 1_000_000_000 + nanoseconds
                    found.append((topics[channel], stamp, contents[start:end]))
        position = end
    return found
