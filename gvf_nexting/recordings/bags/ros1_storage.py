"""ROS 1 bags. rosbags finds the topics and the chunks, and a chunk is read from end to end."""

import struct
from collections.abc import Mapping
from typing import Any

from rosbags.rosbag1.reader import Reader, ReaderError

from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage

# Damage surfaces as whatever the decompressor or the parser stumbles on.
_DAMAGE = (ReaderError, struct.error, AssertionError, LookupError, ValueError, RuntimeError)
_LENGTH, _TIME = struct.Struct("<I").unpack_from, struct.Struct("<II").unpack_from
# The fields of a record's header, each after its length. Writers differ in their order.
_IS_MESSAGE, _CONNECTION, _RECEIPT = b"\4\0\0\0op=\2", b"\t\0\0\0conn=", b"\r\0\0\0time="


class _ChunkReader(Reader):
    def read_index_data(self, *_: Any, **__: Any) -> None:
        """The index of messages would fill the memory, and its order by time hide a rewind."""


class Ros1Storage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        chunk = self._reader.chunks[block.offset]
        with self.path.open("rb") as file:
            file.seek(chunk.datapos)
            packed = file.read(chunk.datasize)
        try:
            records = _messages(chunk.decompressor(packed), topics)
        except _DAMAGE as error:
            raise Damaged(str(error)) from None
        if not all(block.start <= record[1] <= block.end for record in records):
            raise Damaged("impossible stamp")
        return records

    def close(self) -> None:
        self._reader.close()

    def _survey(self) -> None:
        self._reader = _ChunkReader(self.path)
        try:
            self._reader.open()
        except (*_DAMAGE, OSError) as error:
            raise Damaged(f"{error} If it was cut short, run `rosbag reindex` on a copy") from None
        for connection in self._reader.connections:
            is_latched = bool(getattr(connection.ext, "latching", None))
            self.channels[connection.id] = Channel(
                connection.topic, connection.msgtype, "ros1", connection.msgdef.data, is_latched
            )
        for chunk in sorted(self._reader.chunk_infos):
            stamps = [chunk.start_time, chunk.end_time]
            self._add_block(chunk.pos, 0, chunk.connection_counts, stamps)


def _messages(chunk: bytes, topics: Mapping[int, int]) -> list[Record]:
    records, end = [], 0
    while end < len(chunk):
        start = end + 8 + _LENGTH(chunk, end)[0]
        header, end = chunk[end + 4 : start - 4], start + _LENGTH(chunk, start - 4)[0]
        if _IS_MESSAGE in header:
            channel = _LENGTH(header, header.index(_CONNECTION) + len(_CONNECTION))[0]
            if channel in topics:
                seconds, rest = _TIME(header, header.index(_RECEIPT) + len(_RECEIPT))
                records.append((topics[channel], seconds * 10**9 + rest, chunk[start:end]))
    if end > len(chunk):
        raise ValueError("a record runs past its chunk")
    return records
