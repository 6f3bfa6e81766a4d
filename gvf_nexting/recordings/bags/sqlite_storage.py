"""rosbag2's .db3 files, through sqlite3."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping

from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage, is_latched
from gvf_nexting.recordings.events import BATCH

_MAX_BLOCK_BYTES = 8 << 20
# SQLite has no checksums, so damage may show only as values of the wrong type.
_SOUND_ROWS = "id >= ? AND id < ? AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"


class SqliteStorage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        labels = " ".join(f"WHEN {channel:d} THEN {topic:d}" for channel, topic in topics.items())
        with self._connect() as database:
            return database.execute(
                f"SELECT CASE topic_id {labels} END AS topic, timestamp, data FROM messages "
                f"WHERE {_SOUND_ROWS} AND topic IS NOT NULL ORDER BY id",
                (block.offset, block.offset + block.length),
            ).fetchall()

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # Immutable: take no lock, and neither make nor touch the -shm and -wal files.
        address = f"{self.path.resolve().as_uri()}?immutable=1"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # accepts a file that is cut short
                yield database
        except sqlite3.DatabaseError as error:
            raise Damaged(str(error)) from None

    def _survey(self) -> None:
        with self._connect() as database:
            self._read_channels(database)
            try:
                following = "SELECT min(id) FROM messages WHERE id >= ?"
                offset = -(2**62)
                while (offset := database.execute(following, (offset,)).fetchone()[0]) is not None:
                    self._survey_rows(database, offset, BATCH)
                    offset += BATCH
                (rows,) = database.execute("SELECT count(*) FROM messages").fetchone()
                self.is_whole = rows == self.counts.total()
            except sqlite3.DatabaseError:
                self.is_whole = False

    def _read_channels(self, database: sqlite3.Connection) -> None:
        definitions = {}
        with contextlib.suppress(sqlite3.OperationalError):  # before Iron there is no such table
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        cursor = database.execute("SELECT * FROM topics")
        for values in cursor:
            row = dict(zip((column[0] for column in cursor.description), values, strict=True))
            self.channels[row["id"]] = Channel(
                row["name"],
                row["type"],
                row["serialization_format"] or "cdr",
                definitions.get(row["type"], ""),
                is_latched(row.get("offered_qos_profiles", "")),
            )

    def _survey_rows(self, database: sqlite3.Connection, offset: int, length: int) -> None:
        """Add these rows as one block, or in halves if they are large or partly unreadable."""
        try:
            groups = database.execute(
                "SELECT topic_id, count(*), sum(size), min(timestamp), max(timestamp) FROM "
                "(SELECT topic_id, timestamp, length(data) AS size FROM messages "
                f"WHERE {_SOUND_ROWS} LIMIT -1) GROUP BY topic_id",  # LIMIT: sort no blobs
                (offset, offset + length),
            ).fetchall()
        except sqlite3.DatabaseError:
            if length == 1:
                raise
            groups = None
        if groups is None or (length > 1 and sum(g[2] for g in groups) > _MAX_BLOCK_BYTES):
            self._survey_rows(database, offset, length // 2)
            self._survey_rows(database, offset + length // 2, length // 2)
        else:
            stamps = [stamp for group in groups for stamp in group[3:]]
            self._add_block(offset, length, {group[0]: group[1] for group in groups}, stamps)
