"""MCAP files, with or without chunks, an index or an end."""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from gvf_nexting.recordings.bags.storage import (
    Block,
    Channel,
    Damaged,
    Record,
    Storage,
    decompress,
    is_latched,
    written_size,
)

_MAGIC_SIZE = 8
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<BQH4xQ8x")  # opcode, length, channel, time of receipt
_CHUNK = struct.Struct("<BQ16xQII")  # opcode, length, full size, CRC, length of the method's name
_LOOSE_BLOCK = 1 << 20  # bytes of messages outside any chunk
_UNREADABLE = (McapError, struct.error, ValueError, OverflowError, MemoryError, OSError, Damaged)


class McapStorage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        return _messages(self._contents(block.offset, block.length), topics)

    def _survey(self) -> None:
        self._schemas: dict[int, records.Schema] = {}
        try:
            is_indexed = self._read_summary()
        except _UNREADABLE:
            is_indexed = False
        if not is_indexed:
            self._scan()

    def _read_summary(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(-_MAGIC_SIZE, io.SEEK_END)
            if not file.read().startswith(b"\x89MCAP"):
                return False
            file.seek(0)
            summary = SeekingReader(file).get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes and summary.schemas):
            return False
        counts = summary.statistics.channel_message_counts
        if not counts or not counts.keys() <= summary.channels.keys():
            return False
        self._schemas = summary.schemas
        for channel in summary.channels.values():
            self._add_channel(channel)
        self.counts.update(counts)
        self.blocks = sorted(
            Block(
                chunk.chunk_start_offset,
                chunk.chunk_length,
                chunk.message_start_time,
                chunk.message_end_time,
                frozenset(chunk.message_index_offsets or self.channels),
            )
            for chunk in summary.chunk_indexes
        )
        return True

    def _scan(self) -> None:
        for offset, length in self._spans():
            try:
                contents = self._contents(offset, length)
                self._read_definitions(contents)
            except _UNREADABLE:
                self.is_whole = False
                continue
            found = _messages(contents, {channel: channel for channel in self.channels})
            counts = Counter(channel for channel, _, _ in found)
            self._add_block(offset, length, counts, [stamp for _, stamp, _ in found])

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Each chunk, and each run of records between chunks."""
        size = written_size(self.path)
        start = position = _MAGIC_SIZE
        opcode = 0
        with self.path.open("rb") as file:
            while position + _RECORD.size <= size and opcode != Opcode.FOOTER:
                file.seek(position)
                opcode, length = _RECORD.unpack(file.read(_RECORD.size))
                if not opcode:  # no record starts so, and there is no finding the next
                    break
                end = min(position + _RECORD.size + length, size)
                if opcode == Opcode.CHUNK or end - start > _LOOSE_BLOCK:
                    yield start, position - start
                    start = position
                if opcode == Opcode.CHUNK:
                    yield start, end - start
                    start = end
                position = end
        yield start, position - start
        self.is_whole &= opcode == Opcode.FOOTER

    def _contents(self, offset: int, length: int) -> bytes:
        """The records in a span, unpacked if it is a chunk."""
        with self.path.open("rb") as file:
            file.seek(offset)
            head = file.read(min(length, _CHUNK.size))
            if len(head) < _CHUNK.size or head[0] != Opcode.CHUNK:
                return head + file.read(length - len(head))
            _, stated_length, _, checksum, name_length = _CHUNK.unpack(head)
            method = file.read(min(name_length, 32)).decode(errors="replace")
            packed_size = int.from_bytes(file.read(8), "little")
            left = max(offset + length - file.tell(), 0)
            contents = decompress(method, file.read(min(packed_size, left)))
        is_complete = _RECORD.size + stated_length == length
        if is_complete and checksum and zlib.crc32(contents) != checksum:
            raise Damaged("wrong checksum")
        return contents

    def _read_definitions(self, contents: bytes) -> None:
        end = 0
        while end + _RECORD.size <= len(contents):
            opcode, length = _RECORD.unpack_from(contents, end)
            end += _RECORD.size + length
            if opcode in (Opcode.SCHEMA, Opcode.CHANNEL) and end <= len(contents):
                stream = ReadDataStream(io.BytesIO(contents[end - length : end]))
                if opcode == Opcode.CHANNEL:
                    self._add_channel(records.Channel.read(stream))
                else:
                    schema = records.Schema.read(stream)
                    self._schemas[schema.id] = schema

    def _add_channel(self, channel: records.Channel) -> None:
        schema = self._schemas.get(channel.schema_id)
        self.channels[channel.id] = Channel(
            channel.topic,
            schema.name if schema else "unknown",
            channel.message_encoding,
            schema.data.decode(errors="replace") if schema else "",
            is_latched(channel.metadata.get("offered_qos_profiles", "")),
        )


def _messages(contents: bytes, topics: Mapping[int, int]) -> list[Record]:
    """The mcap package's own loop is several times slower, and makes an object of every message."""
    found = []
    unpack, message, size = _MESSAGE.unpack_from, int(Opcode.MESSAGE), len(contents)
    head, prefix = _MESSAGE.size, _RECORD.size
    position, last = 0, size - head
    while position <= last:
        opcode, length, channel, stamp = unpack(contents, position)
        end = position + prefix + length
        if opcode == message and channel in topics and end <= size:
            found.append((topics[channel], stamp, contents[position + head : end]))
        position = end
    return found
