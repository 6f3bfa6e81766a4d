"""MCAP files, through the mcap package: unlike rosbags, it reads one that was cut short."""

import contextlib
import io
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import zstandard
from lz4.frame import LZ4FrameDecompressor
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import MAGIC_SIZE, StreamReader

from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage, is_latched

_MAX_BLOCK_BYTES = 1 << 18  # of messages outside any chunk
_MAX_RECORD_BYTES = 1 << 30  # a damaged length must not fill the memory
_RECORD_HEAD = struct.Struct("<BQ")  # its kind and its length
# Damage surfaces as whatever the decompressor or the parser stumbles on.
_DAMAGE = (
    *(McapError, zstandard.ZstdError, struct.error),
    *(ValueError, RuntimeError, OverflowError, MemoryError, OSError),
)


class McapStorage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        with self.path.open("rb") as file:
            file.seek(block.offset)
            span = file.read(block.length)
        try:
            return [
                (topics[record.channel_id], record.log_time, record.data)
                for record in _records(span)
                if type(record) is records.Message and record.channel_id in topics
            ]
        except _DAMAGE as error:
            raise Damaged(str(error)) from None

    def _survey(self) -> None:
        self._schemas: dict[int, records.Schema] = {}
        if not self._read_index():
            self._scan()

    def _read_index(self) -> bool:
        try:
            with self.path.open("rb") as file:
                summary = SeekingReader(file).get_summary()
        except _DAMAGE:
            return False
        if not (summary and summary.statistics and summary.chunk_indexes and summary.schemas):
            return False
        counts = summary.statistics.channel_message_counts
        if not counts or not counts.keys() <= summary.channels.keys():
            return False
        self._define([*summary.schemas.values(), *summary.channels.values()])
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
        for start, span in self._spans():
            try:
                contents = list(_records(span))
            except _DAMAGE:
                self.is_whole = False
                continue
            self._define(contents)
            messages = [record for record in contents if type(record) is records.Message]
            counts = Counter(message.channel_id for message in messages)
            self._add_block(start, len(span), counts, [message.log_time for message in messages])

    def _spans(self) -> Iterator[tuple[int, bytes]]:
        """Each chunk by itself, and the records between chunks many at a time."""
        with self.path.open("rb") as file:
            size = file.seek(0, io.SEEK_END)
            start = file.seek(MAGIC_SIZE)
            span, opcode = bytearray(), None
            while opcode != Opcode.FOOTER:
                head = file.read(_RECORD_HEAD.size)
                opcode, length = _RECORD_HEAD.unpack(head.ljust(_RECORD_HEAD.size, b"\0"))
                if opcode == Opcode.CHUNK or len(span) > _MAX_BLOCK_BYTES:
                    yield start, bytes(span)
                    start, span = start + len(span), bytearray()
                span += head + file.read(min(length, size, _MAX_RECORD_BYTES))
                if not opcode or start + len(span) == size:
                    # The end is missing. A power cut leaves zeros in its place.
                    self.is_whole, span = False, span.rstrip(b"\0")
                    break
                if opcode == Opcode.CHUNK and not file.peek(1).startswith(b"\0"):
                    yield start, bytes(span)
                    start, span = start + len(span), bytearray()
        yield start, bytes(span)

    def _define(self, contents: Iterable[records.McapRecord]) -> None:
        for record in contents:
            if isinstance(record, records.Schema):
                self._schemas[record.id] = record
            elif isinstance(record, records.Channel):
                schema = self._schemas.get(record.schema_id)
                self.channels[record.id] = Channel(
                    record.topic,
                    schema.name if schema else "unknown",
                    record.message_encoding,
                    schema.data.decode(errors="replace") if schema else "",
                    is_latched(record.metadata.get("offered_qos_profiles", "")),
                )


def _records(span: bytes) -> Iterator[records.McapRecord]:
    """The whole records in these bytes, and those at the start of a chunk that was cut short."""
    if span and span[0] == Opcode.CHUNK:
        _, length = _RECORD_HEAD.unpack_from(span)
        if _RECORD_HEAD.size + length > len(span):
            span = _start_of_chunk(span)
    with contextlib.suppress(EndOfFile, struct.error):
        yield from StreamReader(io.BytesIO(span), skip_magic=True, validate_crcs=True).records


def _start_of_chunk(chunk: bytes) -> bytes:
    stream = ReadDataStream(io.BytesIO(chunk))
    stream.read(_RECORD_HEAD.size + 28)  # two times, a size and a checksum
    compression, _ = stream.read_prefixed_string(), stream.read8()
    data = chunk[stream.count :]
    if compression == "zstd":
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return bytes(LZ4FrameDecompressor().decompress(data)) if compression == "lz4" else data
