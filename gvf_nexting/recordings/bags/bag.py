"""Topics of messages, in one file or several: a ROS bag, or a log that can be seen as one."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, cast

import numpy as np
import zstandard
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.recordings.bags import choice
from gvf_nexting.recordings.bags.definitions import Definitions
from gvf_nexting.recordings.bags.files import missing_files, open_storage
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.recordings.bags.stacks import decode_all
from gvf_nexting.recordings.bags.storage import Block, Damaged, Record, Storage
from gvf_nexting.recordings.events import BATCH, EARLIEST, LATEST, Batch, Events
from gvf_nexting.recordings.formats import ZSTD_MAGIC
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import NothingToForecast, Recording, Topic
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.signals.extractors import RowExtractor, TopicExtractor
from gvf_nexting.stream.signals.messages import Message, element_names, stamp_of
from gvf_nexting.stream.timing import NO_STAMP

_BATCH_BYTES = 8 << 20


class Bag(Recording):
    is_bag = True

    def _open(self, options: ReadOptions) -> None:
        definitions = Definitions(options.msg)
        self._storages = self._open_storages(options)
        if len({re.sub(r"\d+", "", file.name) for file in self.files}) > 1:
            self.note(f"Read {listed(file.name for file in self.files)} as one recording.")
        self._source_of: dict[tuple[Storage, int], Source] = {}
        sources: dict[tuple[str, str], Source] = {}
        for storage in self._storages:
            for number, channel in storage.channels.items():
                key = (_topic_name(channel.topic), _full_type(channel.type))
                if key not in sources:
                    channel = channel._replace(topic=key[0], type=key[1])
                    sources[key] = Source(len(sources), channel, definitions, self._probe)
                sources[key].count += storage.counts[number]
                self._source_of[storage, number] = sources[key]
        self.sources = list(sources.values())
        self._sample()
        self.topics = sorted(Topic(s.name, s.type, s.count, s.pace.rate) for s in self.sources)

    def find(self, name: str) -> Source:
        return choice.find_source(self.sources, name)

    def signals_of(self, topic: Topic) -> list[str]:
        return choice.signals_of(self.find(topic.name)) if topic.messages else []

    def has(self, name: str) -> bool:
        try:
            return bool(choice.expand_text(self.sources, name))
        except NextingError:
            return False

    def select(
        self, signals: Sequence[str] = (), inputs: Sequence[str] = (), trigger: str | None = None
    ) -> Selection:
        if not any(source.count for source in self.sources):
            problem = (
                "holds no intact messages" if self.partial else "is empty: it holds no messages"
            )
            empty = f"{self.path} {problem}"
            raise NothingToForecast("\n".join([empty, *self.notes]))
        return choice.select(self.sources, signals, inputs, trigger)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        names = (*selection.columns.signals, *selection.columns.inputs)
        sources = [self.find(name) for name in selection.types]
        extractors = RowExtractor(names).topics
        readable = {s.name for s in sources if s.name in extractors or s.has_header}
        pacer = list(selection.types).index(selection.pace.name)
        damaged: Counter[str] = Counter()
        seen = {source: set(source.names) for source in sources}
        for raw, progress, floor in self.serialised(sources):
            values = np.full((len(raw), len(names)), math.nan)
            events = Events(
                raw.stamps, raw.topics, raw.topics == pacer, values, np.full(len(raw), NO_STAMP)
            )
            for topic, source in enumerate(sources):
                if source.name in readable and len(rows := np.flatnonzero(raw.topics == topic)):
                    extractor = extractors.get(source.name) or TopicExtractor({})
                    data = raw.values[rows].tolist()
                    for places, message in decode_all(source.decoder, data):
                        if message is None:
                            damaged[source.name] += 1
                            continue
                        _extract(message, extractor, events, rows[places])
                        if source.names:
                            seen[source] |= element_names(message)
            yield Batch(events, progress, floor)
        for name, count in (+damaged).items():
            self.note(f"Skipped {counted(count, 'damaged message')} on {name}.")
        for source in sources:
            if brief := sorted(seen[source] - source.names):
                self.note(
                    f"Left out {listed(brief)}, which {source.name} holds only briefly; name "
                    "their signals with --signals to forecast them."
                )

    def serialised(self, sources: Sequence[Source]) -> Iterator[Batch]:
        """These topics' messages as bytes, numbered by their place in `sources`."""
        blocks = self._blocks(sources)
        starts = [LATEST, *(block.start for _, block, _ in reversed(blocks))]
        floors = list(itertools.accumulate(starts, min))[::-1]
        records: list[Record] = []
        size, unread = 0, sum(source.count for source in sources)
        for done, (storage, block, wanted) in enumerate(blocks, 1):
            new = self._read(storage, block, wanted)
            records += new
            unread -= len(new)
            if len(records) < BATCH:
                size += sum(map(len, map(itemgetter(2), new)))
            if records and (len(records) >= BATCH or size > _BATCH_BYTES or done == len(blocks)):
                yield Batch(_as_events(records), done / len(blocks), floors[done])
                records, size = [], 0
        if unread > 0:
            self.note_damage(f"{counted(unread, 'message')} could not be read.")

    def _blocks(self, sources: Sequence[Source]) -> list[tuple[Storage, Block, dict[int, int]]]:
        labels = {source: label for label, source in enumerate(sources)}
        return [
            (storage, block, wanted)
            for storage in self._storages
            for wanted in [self._channels(storage, labels)]
            for block in storage.blocks
            if not block.channels.isdisjoint(wanted)
        ]

    def _probe(self, source: Source, most: int) -> Iterator[list[Record]]:
        blocks = self._blocks([source])
        places = np.linspace(0, len(blocks) - 1, min(most, len(blocks))).round().astype(int)
        return filter(None, (self._read(*blocks[place]) for place in places))

    def _open_storages(self, options: ReadOptions) -> list[Storage]:
        storages, problems = [], []
        for file in self.files:
            try:
                storages.append(open_storage(file, options, self._cleanup))
            except Damaged as error:
                problems.append(f"cannot read {file}: {error}")
                continue
            self._cleanup.callback(storages[-1].close)
            self.notes += storages[-1].notes
            if not storages[-1].is_whole:
                intact = counted(sum(storages[-1].counts.values()), "intact message")
                self.note_damage(f"{file.name} is truncated or damaged; using its {intact}.")
        if not storages:
            raise NextingError(problems[0])
        for problem in problems:
            self.note_damage(f"{problem}.")
        if self.path not in self.files and (missing := missing_files(self.files)):
            self.note_damage(f"the folder lacks {listed(missing)}.")
        return storages

    def _channels(self, storage: Storage, labels: Mapping[Source, int]) -> dict[int, int]:
        sources = {number: self._source_of[storage, number] for number in storage.channels}
        return {number: labels[source] for number, source in sources.items() if source in labels}

    def _read(self, storage: Storage, block: Block, wanted: Mapping[int, int]) -> list[Record]:
        try:
            records = storage.read(block, wanted)
            if records and max(map(abs, map(itemgetter(1), records))) >= -EARLIEST:
                raise Damaged("impossible stamp")
            # No CDR message starts like this, so each one was compressed by itself.
            is_cdr = storage.channels[next(iter(wanted))].encoding == "cdr"
            if is_cdr and records and records[0][2].startswith(ZSTD_MAGIC):
                unpacker = zstandard.ZstdDecompressor().decompressobj
                return [
                    (label, stamp, unpacker().decompress(data)) for label, stamp, data in records
                ]
            return records
        except (Damaged, OSError, zstandard.ZstdError) as error:
            self.note_damage(f"skipped a damaged part of {storage.path.name} ({error}).")
            return []

    def _sample(self) -> None:
        """Show each topic its first messages, and tell it how long it lasts."""
        hungry = {source: source.index for source in self.sources}
        for storage in self._storages:
            for number in storage.channels:
                own = [block for block in storage.blocks if number in block.channels]
                span = max((b.end for b in own), default=0) - min((b.start for b in own), default=0)
                self._source_of[storage, number].span += span / 1e9
            wanted = self._channels(storage, hungry)
            for block in storage.blocks:
                if block.channels.isdisjoint(wanted):
                    continue
                records = sorted(self._read(storage, block, wanted), key=itemgetter(0))
                for index, group in itertools.groupby(records, itemgetter(0)):
                    _, stamps, data = zip(*group, strict=True)
                    self.sources[index].add_sample(stamps, data)
                hungry = {source: source.index for source in hungry if source.needs_sample}
                wanted = self._channels(storage, hungry)


def _topic_name(name: str) -> str:
    """Outside ROS, a name may hold what a selector cannot."""
    return "/" + re.sub(r"[.\[\]\s]", "_", name.lstrip("/"))


def _full_type(name: str) -> str:
    """A ROS 1 type as ROS 2 spells it."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def _as_events(records: Sequence[Record]) -> Events:
    labels, stamps, data = (list(map(itemgetter(part), records)) for part in range(3))
    values = np.empty(len(data), object)
    values[:] = data
    return Events(np.array(stamps, np.int64), np.array(labels), np.zeros(len(data), bool), values)


def _extract(message: Message, extractor: TopicExtractor, events: Events, rows: Any) -> None:
    """Write the readings of a message, or of a stack of them, into its rows of `events`."""
    cast("NDArray[np.int64]", events.headers)[rows] = stamp_of(message)
    for columns, readings in extractor.read(message):
        for column, reading in zip(columns, readings, strict=True):
            events.values[rows, column] = reading
