"""Measures live topics over their first messages."""

from collections import defaultdict

import numpy as np

from gvf_nexting.stream.timing import fastest, sane_stamps, topic_rate

# A measurement ends after these seconds and messages, or at the most messages.
_SECONDS, _FEWEST_MESSAGES, _MOST_MESSAGES = 2.0, 4, 1000


class RateMeter:
    """A trigger's stamps are the clock of its forecasts, and are believed at any pace."""

    def __init__(self, trigger: str | None) -> None:
        self.rates: dict[str, float] = {}
        self._trigger = trigger
        self._heard: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def add(self, topic: str, stamp: int, receipt: int) -> bool:
        """Whether this message completes its topic's measurement. Times are in nanoseconds."""
        heard = self._heard[topic]
        if heard and (receipt < heard[-1][1] or len(heard) >= _MOST_MESSAGES):
            heard.clear()  # the clock went back, or stands still
        if not receipt:  # it is zero until /clock starts
            return False
        heard.append((stamp, receipt))
        span = max(receipt - heard[0][1], stamp - heard[0][0] if topic == self._trigger else 0)
        needed = _FEWEST_MESSAGES if span >= _SECONDS * 1e9 else _MOST_MESSAGES
        if len(heard) >= needed and (rate := self._rate(topic)):
            self.rates[topic] = rate
        return topic in self.rates

    def pace(self, topics: list[str]) -> tuple[str, float] | None:
        """The fastest of these topics, and its rate. One not yet half measured does not count."""
        rates = {topic: self.rates.get(topic) or self._rate(topic) or 0.0 for topic in topics}
        return (topic := fastest(rates), rates[topic]) if any(rates.values()) else None

    def _rate(self, topic: str) -> float | None:
        heard = self._heard[topic]
        if len(heard) < 2:
            return None
        stamps, receipts = zip(*heard, strict=True)
        times = sane_stamps(stamps, receipts, any_pace=topic == self._trigger)
        shortest = _SECONDS / 2 if len(heard) < _MOST_MESSAGES else 0.0
        if times is None:
            times = (np.array(receipts) - receipts[0]) / 1e9
            waits = np.diff(times)
            if len(waits) > _FEWEST_MESSAGES and waits.max() > 3 * np.sort(waits)[-2]:
                times = times[waits.argmax() + 1 :]  # a stall
            # What queued up during a stall, or before the first message, arrives all at once.
            times = times[times >= times[0] + (times[-1] - times[0]) / 4]
        return topic_rate(times) if times[-1] - times[0] >= shortest else None
