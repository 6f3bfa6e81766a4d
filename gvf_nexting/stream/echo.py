"""Stands in for a model that is not ready yet: every forecast is the last reading."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.stream.signals.extractors import RowExtractor
from gvf_nexting.stream.signals.messages import Message, stamp_of
from gvf_nexting.stream.timing import STALE_AFTER, STALE_PERIODS

BACKLOG_BYTES = 16_000_000  # half a minute of an IMU at 1 kHz; higher rides out a longer wait
_OVERHEAD_BYTES = 150  # Python's, for each message that is kept


class Echo:
    """It answers each of a trigger's messages, or else any message, up to about `rate` a second."""

    def __init__(self, trigger: str | None, rate: float | None) -> None:
        self._trigger, self._period = trigger, round(1e9 / rate) if rate else 0
        self._answered = -math.inf
        self.signals: tuple[str, ...] = ()
        self._extractor = RowExtractor(())
        self._tracks = np.empty((3, 0))  # each signal's reading, its time, and the gap before it

    def follow(self, signals: tuple[str, ...]) -> None:
        known = dict(zip(self.signals, self._tracks.T, strict=True))
        self._tracks = np.array([known.get(name, [math.nan] * 3) for name in signals]).T
        self.signals, self._extractor = signals, RowExtractor(signals)

    def hear(self, topic: str, message: Message, now: int) -> tuple[int, Floats] | None:
        """The answer's stamp and its readings, with NaN for the stale ones, if one is due."""
        if not self.signals or not (topic in self._extractor.topics or topic == self._trigger):
            return None
        row, (readings, heard, gaps) = np.array(self._extractor.read(topic, message)), self._tracks
        ages, fresh = now / 1e9 - heard, np.isfinite(row)
        readings[fresh], heard[fresh], gaps[fresh] = row[fresh], now / 1e9, ages[fresh]
        is_early = abs(now - self._answered) < 0.9 * self._period
        if topic != self._trigger and (self._trigger or is_early):
            return None
        self._answered, stamp = now, stamp_of(message)
        is_stale = ~fresh & (ages > np.fmax(STALE_AFTER, STALE_PERIODS * gaps))
        keeps_stamp = stamp > 0 and (self._trigger or abs(now - stamp) < 10**9)
        return stamp if keeps_stamp else now, np.where(is_stale, np.nan, readings)


class Kept(NamedTuple):
    topic: str
    data: bytes
    receipt: int  # nanoseconds


class Backlog:
    """Serialised messages that wait to be learned from. When it is full, the oldest go."""

    def __init__(self) -> None:
        self._messages: deque[Kept] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, message: Kept) -> None:
        self._messages.append(message)
        self._bytes += len(message.data) + _OVERHEAD_BYTES
        while self._bytes > BACKLOG_BYTES:
            self.take()

    def take(self) -> Kept:
        oldest = self._messages.popleft()
        self._bytes -= len(oldest.data) + _OVERHEAD_BYTES
        return oldest
