"""MCAP files, through the mcap package: unlike rosbags, it reads one that was cut short."""

import io
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import zstandard
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import MAGIC_SIZE, StreamReader, breakup_chunk

from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage, is_latched
from gvf_nexting.recordings.events import BATCH

_MAX_BLOCK_BYTES = 1 << 20  # of messages outside any chunk
# Damage surfaces as whatever the decompressor or the parser stumbles on.
_DAMAGE = (
    *(McapError, zstandard.ZstdError, struct.error),
    *(ValueError, RuntimeError, OverflowError, MemoryError, OSError),
)


class McapStorage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        with self.path.open("rb") as file:
            file.seek(block.offset)
            span = io.BytesIO(file.read(block.length))
        found = []
        try:
            for record in StreamReader(span, skip_magic=True, validate_crcs=True).records:
                if type(record) is records.Message and record.channel_id in topics:
                    found.append((topics[record.channel_id], record.log_time, record.data))
        except EndOfFile:
            pass  # of the block
        except _DAMAGE as error:
            raise Damaged(str(error)) from None
        return found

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
        for start, end, contents in self._spans():
            self._define(contents)
            messages = [record for record in contents if type(record) is records.Message]
            counts = Counter(message.channel_id for message in messages)
            self._add_block(start, end - start, counts, [message.log_time for message in messages])

    def _spans(self) -> Iterator[tuple[int, int, list[records.McapRecord]]]:
        """The intact records, a megabyte or so at a time, with their place in the file."""
        contents: list[records.McapRecord] = []
        with self.path.open("rb") as file:
            start = end = file.seek(MAGIC_SIZE)
            try:
                for record in StreamReader(file, skip_magic=True, emit_chunks=True).records:
                    if isinstance(record, records.Chunk):
                        contents += breakup_chunk(record, validate_crc=True)
                    else:
                        contents.append(record)
                    end = file.tell()
                    if end - start > _MAX_BLOCK_BYTES or len(contents) > BATCH:
                        yield start, end, contents
                        start, contents = end, []
            except _DAMAGE:
                self.is_whole = False
        yield start, end, contents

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
