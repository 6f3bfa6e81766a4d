"""One topic of a bag, and what its first messages tell about it."""

from collections.abc import Sequence
from functools import cached_property

from gvf_nexting.recordings.bags.definitions import Decoder, Definitions, Undecodable
from gvf_nexting.recordings.bags.storage import Channel
from gvf_nexting.recordings.recording import Pace
from gvf_nexting.signals.messages import Message
from gvf_nexting.signals.timing import is_steady, topic_rate

# A sample ends at the first of these.
_SAMPLE_MESSAGES = 2000
_SAMPLE_BLOCKS = 32
_SAMPLE_BYTES = 16 << 20
# It keeps this many messages, and as many again of other sizes, which may hold other joints.
_EXAMPLES = 12
_EXAMPLE_BYTES = 1 << 20


class Source:
    def __init__(self, index: int, channel: Channel, definitions: Definitions) -> None:
        self.index = index
        self.channel = channel
        self.name, self.type = channel.topic, channel.type
        self.count = 0
        self.span = 0.0  # seconds that its messages cover, at most
        self.examples: list[bytes] = []
        self._definitions = definitions
        self._stamps: list[int] = []
        self._sizes: set[int] = set()
        self._blocks = self._bytes = 0

    @property
    def needs_sample(self) -> bool:
        return (
            len(self._stamps) < min(self.count, _SAMPLE_MESSAGES)
            and self._blocks < _SAMPLE_BLOCKS
            and (self._bytes < _SAMPLE_BYTES or len(self._stamps) < 4)
        )

    def add_sample(self, stamps: Sequence[int], data: Sequence[bytes]) -> None:
        self._stamps += stamps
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
        times = [(stamp - self._stamps[0]) / 1e9 for stamp in self._stamps]
        rate = topic_rate(times)
        if rate and len(times) < self.count and self.count > 1.1 * rate * self.span > 0:
            return Pace(self.name, self.count / self.span, False)  # it speeds up later
        return Pace(self.name, rate, is_steady(times))

    @cached_property
    def decoder(self) -> Decoder:
        return self._definitions.decoder(self.channel, self.examples)

    @cached_property
    def messages(self) -> list[Message]:
        """The examples, decoded."""
        if not self.examples:
            raise Undecodable("all its messages lie in damaged parts of the recording")
        decoded = map(self.decoder.decode, self.examples)
        return [message for message in decoded if message is not None]
