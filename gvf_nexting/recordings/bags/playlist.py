"""Which of a bag's messages to publish, and when."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.bags.bag import Bag
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.recordings.events import Timeline
from gvf_nexting.stream.signals.topics import is_safe_to_publish

_LONGEST_WAIT = 5 * 10**9  # ns; longer gaps are cut to this
_DISORDER = 10**9  # ns; a topic's time going back by more is a rewind


class Cue(NamedTuple):
    due: float  # seconds from the start
    stamp: int
    source: Source
    data: bytes
    progress: float


class Playlist:
    """The named topics, or else only those that no controller would take as an order."""

    def __init__(self, bag: Bag, topics: Sequence[str] = ()) -> None:
        self._bag = bag
        self._is_named = bool(topics)
        self.notes: list[str] = []
        present = [source for source in bag.sources if source.count]
        if topics:
            self.sources = list(dict.fromkeys(map(bag.find, topics)))
        else:
            self.sources = [s for s in present if is_safe_to_publish(s.name, s.type)]
            if others := sorted(s.name for s in present if s not in self.sources):
                self.notes.append(
                    f"Left out {listed(others)}: only standard sensors are published, unless "
                    "named with --topics."
                )
        for source in [s for s in self.sources if s.channel.encoding == "json"]:
            self.drop(source, "it was recorded as text, not as ROS messages")
        self._require_some()

    def drop(self, source: Source, reason: str) -> None:
        """Leave out a topic that cannot be published, unless it was asked for."""
        if self._is_named:
            raise NextingError(f"cannot publish {source.name}: {reason}")
        self.sources.remove(source)
        self.notes.append(f"Left out {source.name}: {reason}.")
        self._require_some()

    def __iter__(self) -> Iterator[Cue]:
        total = sum(source.count for source in self.sources)
        batches = self._bag.serialised(self.sources)
        done, due, previous = 0, 0, None
        for events in Timeline(_DISORDER).order(batches, len(self.sources)):
            if events is None:
                continue
            columns = events.stamps.tolist(), events.topics.tolist(), events.values
            for stamp, topic, data in zip(*columns, strict=True):
                due += 0 if previous is None else min(max(stamp - previous, 0), _LONGEST_WAIT)
                done, previous = done + 1, stamp
                yield Cue(due / 1e9, stamp, self.sources[topic], data, done / total)

    def _require_some(self) -> None:
        if not self.sources:
            raise NextingError("\n".join([f"{self._bag.path} has nothing to publish", *self.notes]))
