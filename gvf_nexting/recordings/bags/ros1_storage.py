"""ROS 1 bags, through rosbags."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter

from rosbags.rosbag1.reader import IndexData, Reader, ReaderError

from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage

# Damage surfaces as whatever the decompressor or the parser stumbles on.
_DAMAGE = (ReaderError, struct.error, AssertionError, LookupError, ValueError, RuntimeError)


class Ros1Storage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        chunk = self._chunks[block.offset]
        entries = [entry for channel in topics for entry in chunk.get(channel, ())]
        # rosbags can only follow its index, which it sorts by time. That would shuffle the two
        # sides of a rewind together, and end at the first damaged chunk. Given one chunk's entries
        # as its index, it reads that chunk in the order of the file.
        first = self._reader.connections[0]
        self._reader.indexes = {first.id: sorted(entries, key=attrgetter("offset"))}
        try:
            return [(topics[c.id], time, data) for c, time, data in self._reader.messages([first])]
        except _DAMAGE as error:
            raise Damaged(str(error)) from None

    def close(self) -> None:
        self._reader.close()

    def _survey(self) -> None:
        self._reader = Reader(self.path)
        try:
            self._reader.open()
        except (*_DAMAGE, OSError) as error:
            raise Damaged(f"{error} If it was cut short, run `rosbag reindex` on a copy") from None
        self._chunks: dict[int, dict[int, list[IndexData]]] = defaultdict(lambda: defaultdict(list))
        for connection in self._reader.connections:
            is_latched = bool(getattr(connection.ext, "latching", None))
            self.channels[connection.id] = Channel(
                connection.topic, connection.msgtype, "ros1", connection.msgdef.data, is_latched
            )
            for entry in self._reader.indexes[connection.id]:
                self._chunks[entry.chunk_pos][connection.id].append(entry)
        for position, chunk in sorted(self._chunks.items()):
            stamps = [entries[end].time for entries in chunk.values() for end in (0, -1)]
            self._add_block(position, 0, {c: len(entries) for c, entries in chunk.items()}, stamps)
        written = sum(sum(info.connection_counts.values()) for info in self._reader.chunk_infos)
        self.is_whole = written <= self.counts.total()
