"""Where live topics of different rates meet: each step takes what arrived since the last."""

import math
from collections import defaultdict
from collections.abc import Sequence
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.stream.signals.derived import compile_kernels
from gvf_nexting.stream.signals.extractors import TopicGauges
from gvf_nexting.stream.signals.messages import Message
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.timing import patience

_PERIOD_MEMORY = 20  # messages


def columns_by_topic(names: Sequence[str]) -> dict[str, dict[int, Selector]]:
    topics: dict[str, dict[int, Selector]] = defaultdict(dict)
    for column, name in enumerate(names):
        selector = Selector.parse(name)
        topics[selector.topic][column] = selector
    return dict(topics)


class _Topic:
    __slots__ = ("gauges", "heard", "intervals", "period")

    def __init__(self, gauges: TopicGauges) -> None:
        self.gauges = gauges
        self.heard = -math.inf
        self.period = 0.0
        self.intervals = 0


class Grid:
    """Collects the newest reading of each column. Times are those of receipt, in seconds."""

    def __init__(self, columns: Sequence[str]) -> None:
        by_topic = columns_by_topic(columns)
        self.columns = tuple(columns)
        self.topics = tuple(by_topic)
        self._topics = {topic: _Topic(TopicGauges(found)) for topic, found in by_topic.items()}
        self._empty = [math.nan] * len(columns)
        self._row = self._empty.copy()
        self._expiries = [-math.inf] * len(columns)
        compile_kernels([Selector.parse(name).path for name in columns])

    def update(self, topic: str, message: Message, now: float) -> None:
        state = self._topics.get(topic)
        if state is None:
            state = self._topics[topic] = _Topic(TopicGauges({}))
        interval, state.heard = now - state.heard, now
        if 0 <= interval < math.inf:
            state.intervals += state.intervals < _PERIOD_MEMORY
            state.period += (interval - state.period) / state.intervals
        expiry = now + patience(state.period)
        row, expiries = self._row, self._expiries
        for columns, readings in state.gauges.read(message):
            for column, reading in zip(columns, readings):  # noqa: B905 (the keyword is slow)
                if isfinite(reading):
                    row[column] = reading
                    expiries[column] = expiry

    def take(self) -> NDArray[np.float64]:
        """This step's row: NaN in each column that has had no reading since the last step."""
        row = np.array(self._row, np.float64)
        self._row = self._empty.copy()
        return row

    def stale(self, now: float) -> NDArray[np.bool_] | None:
        """Which columns have stopped, or never started. None if there are none."""
        if not self._expiries or min(self._expiries) >= now:
            return None
        return np.array(self._expiries) < now

    def rate(self, topic: str) -> float | None:
        state = self._topics.get(topic)
        return 1 / state.period if state and state.period else None

    def age(self, topic: str, now: float) -> float:
        state = self._topics.get(topic)
        return now - state.heard if state else math.inf

    def clear(self) -> None:
        """Forget readings and their times, as after a jump of the clock."""
        self._row = self._empty.copy()
        self._expiries = [-math.inf] * len(self._empty)
        for state in self._topics.values():
            state.heard = -math.inf
