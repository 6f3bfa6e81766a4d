"""One topic of a bag, and what samples of its messages tell about it."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.recordings.bags.definitions import Decoder, Definitions, Undecodable
from gvf_nexting.recordings.bags.documents import DocumentDecoder
from gvf_nexting.recordings.bags.stacks import decode_all
from gvf_nexting.recordings.bags.storage import Channel, Record
from gvf_nexting.stream.signals.messages import MAX_MICROSECONDS, Message, element_names, stamp_of
from gvf_nexting.stream.timing import NO_STAMP, Pace, sane_stamps, topic_rate

# A sample ends at the first of these.
_SAMPLE_MESSAGES = 2000
_SAMPLE_BLOCKS = 32
_SAMPLE_BYTES = 16 << 20
# It keeps this many messages, and as many again of other sizes, which may hold other joints.
_EXAMPLES = 12
_EXAMPLE_BYTES = 1 << 20
_MAX_NAMES = 1000
_SEARCHED_BLOCKS = 256  # for joints and frames; more would slow the opening of a large bag
_GLIMPSED_BLOCKS, _GLIMPSES = 16, 8  # blocks, and messages in each, that show what moves
# Where a header's stamp lies, in ROS 1 and ROS 2 alike. Other bytes there fail the test of sanity.
_STAMP = struct.Struct("<4xiI")


class Source:
    """`probe` reads a topic's messages in up to so many blocks from all over the recording."""

    def __init__(
        self,
        index: int,
        channel: Channel,
        definitions: Definitions,
        probe: Callable[["Source", int], Iterator[list[Record]]],
    ) -> None:
        self.index = index
        self.channel = channel
        self.name, self.type = channel.topic, channel.type
        self.count = 0
        self.span = 0.0  # seconds that its messages cover, at most
        self.examples: list[bytes] = []
        self.names: set[str] = set()  # of the joints or frames in `messages`
        self._definitions, self._probe = definitions, probe
        self._stamps: list[int] = []
        self._headers: list[int] = []
        self._sizes: set[int] = set()
        self._blocks = self._bytes = 0
        self._is_searched = False

    @property
    def needs_sample(self) -> bool:
        return (
            len(self._stamps) < min(self.count, _SAMPLE_MESSAGES)
            and self._blocks < _SAMPLE_BLOCKS
            and (self._bytes < _SAMPLE_BYTES or len(self._stamps) < 4)
        )

    def add_sample(self, stamps: Sequence[int], data: Sequence[bytes]) -> None:
        self._stamps += stamps
        self._headers += map(self._stamp_in, data)
        self._blocks += 1
        self._bytes += sum(map(len, data))
        room = _EXAMPLE_BYTES - sum(map(len, self.examples))
        for message in data:
            kept, size = len(self.examples), len(message)
            if room > 0 and kept < (_EXAMPLES if size in self._sizes else 2 * _EXAMPLES):
                self.examples.append(message)
                self._sizes.add(size)
                room -= size

    @cached_property
    def pace(self) -> Pace:
        return self.measure(any_pace=False)

    def measure(self, any_pace: bool) -> Pace:
        """With `any_pace`, stamps are believed however fast they run, as a trigger's are."""
        times = _seconds(self._headers, self._stamps, any_pace)
        rate = topic_rate(times)
        count = self.count * len(times) / max(len(self._stamps), 1)  # several may share a stamp
        if rate and len(times) < count and count > 1.1 * rate * self.span > 0:
            # It speeds up later, unless time jumps back and the span is covered twice.
            later = (
                _seconds([self._stamp_in(r[2]) for r in block], [r[1] for r in block], any_pace)
                for block in self._probe(self, _SEARCHED_BLOCKS)
            )
            if max(filter(None, map(topic_rate, later)), default=math.inf) > 1.1 * rate:
                return Pace(self.name, count / self.span)
        return Pace(self.name, rate)

    @property
    def has_header(self) -> bool:
        try:
            return any(stamp_of(message) != NO_STAMP for message in self.messages)
        except Undecodable:
            return False

    @cached_property
    def decoder(self) -> Decoder | DocumentDecoder:
        if self.channel.encoding == "json":
            blocks = self._probe(self, _SEARCHED_BLOCKS)
            return DocumentDecoder(record[2] for block in blocks for record in block)
        return self._definitions.decoder(self.channel, self.examples)

    @cached_property
    def messages(self) -> list[Message]:
        """The examples, and each later message that brings a new joint or frame."""
        if not self.examples:
            raise Undecodable("all its messages lie in damaged parts of the recording")
        messages = list(filter(None, map(self.decoder.decode, self.examples)))
        self.names = {name for message in messages for name in element_names(message)}
        return [*messages, *self._with_new_names(_SEARCHED_BLOCKS)]

    def search_everywhere(self) -> None:
        """Look for joints and frames in the blocks that were passed over, too."""
        if not self._is_searched:
            self.messages += self._with_new_names(self.count)
        self._is_searched = True

    def glimpses(self) -> Iterator[Message]:
        """A few messages from all over the recording."""
        for block in self._probe(self, _GLIMPSED_BLOCKS):
            chosen = block[:: -(len(block) // -_GLIMPSES)]
            yield from filter(None, (self.decoder.decode(record[2]) for record in chosen))

    def _stamp_in(self, data: bytes) -> int:
        if self.type.startswith("px4_msgs/"):  # its first field, in microseconds
            start = 4 * (self.channel.encoding == "cdr")
            return int.from_bytes(data[start : start + 8], "little") % MAX_MICROSECONDS * 1000
        seconds, nanoseconds = _STAMP.unpack_from(data) if len(data) >= _STAMP.size else (0, 0)
        return int(seconds * 10**9 + nanoseconds)

    def _with_new_names(self, blocks: int) -> Iterator[Message]:
        for block in self._probe(self, blocks) if self.names else ():
            data = [record[2] for record in block]
            for positions, stack in decode_all(self.decoder, data):
                if stack and len(self.names) < _MAX_NAMES and element_names(stack) - self.names:
                    self.names |= element_names(stack)
                    yield from filter(None, [self.decoder.decode(data[np.min(positions)])])


def _seconds(stamps: Sequence[int], receipts: Sequence[int], any_pace: bool) -> Floats:
    times = sane_stamps(stamps, receipts, any_pace)
    return np.array([(r - receipts[0]) / 1e9 for r in receipts]) if times is None else times
