"""When to step, and at what rate."""

import math
from collections import defaultdict

from gvf_nexting.signals.timing import default_rate, is_break, is_steady, topic_rate

_PULL = 0.03  # how far a period may stretch or shrink to stay in phase with the beats
_MEASURING_SECONDS, _FEWEST_MESSAGES, _MOST_MESSAGES = 2.0, 4, 1000


class Metronome:
    """Steps on the beats of a timer or a topic, yet keeps to the rate if they stop or speed up."""

    def __init__(self, rate: float, slack: float, now: float) -> None:
        self._period, self._slack, self._due = 1 / rate, slack, now

    def restart(self, now: float) -> None:
        self._due = now

    def overdue(self, now: float) -> int:
        """How many steps can wait for their beat no longer."""
        late = now - self._slack - self._due
        if late < 0:
            return 0
        steps = int(late / self._period) + 1
        self._due += steps * self._period
        return steps

    def beat(self, now: float) -> bool:
        """Whether this beat is worth a step."""
        late = (now - self._due) / self._period
        if now < self._due - self._slack:
            return False
        self._due += self._period * (1 + _PULL * (-1 if late < -1 else 1 if late > 1 else late))
        return True


class TriggerClock:
    """Times a trigger by its stamps for as long as they advance, and by receipt after that."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._last: tuple[float, float] | None = None
        self._trusted = True

    def breaks(self, stamp: float, now: float) -> bool:
        """Whether a gap or a rewind comes before this message."""
        last, self._last = self._last, (stamp, now)
        if last is None:
            return False
        advance, elapsed = stamp - last[0], now - last[1]
        if self._trusted and advance > 0:
            return is_break(advance, self._rate)
        rewound, self._trusted = self._trusted and is_break(-advance, self._rate), False
        return rewound or is_break(elapsed, self._rate)


class RateMeter:
    """Measures each topic once, over its first messages."""

    def __init__(self) -> None:
        self.measured: set[str] = set()
        self._times: dict[str, list[float]] = defaultdict(list)
        self._by_receipt: set[str] = set()

    def add(self, topic: str, now: float, stamp: float | None = None) -> bool:
        """Whether this completes the topic's measurement. Stamps are used while they advance."""
        times = self._times[topic]
        if topic not in self._by_receipt and (stamp is None or (times and stamp <= times[-1])):
            self._by_receipt.add(topic)
            times.clear()
        time = now if stamp is None or topic in self._by_receipt else stamp
        if times and (time < times[-1] or times[-1] == 0):  # the clock went back, or had not begun
            times.clear()
        times.append(time)
        span = time - times[0]
        enough = len(times) >= (_FEWEST_MESSAGES if span >= _MEASURING_SECONDS else _MOST_MESSAGES)
        if enough and span:
            self.measured.add(topic)
        elif enough:  # the clock stands still
            times.clear()
        return topic in self.measured

    def rate(self) -> float | None:
        """The rate to run at. A topic that is not yet half measured does not count."""
        return default_rate(
            topic_rate(times)
            for topic, times in self._times.items()
            if topic in self.measured or (times and times[-1] - times[0] >= _MEASURING_SECONDS / 2)
        )

    def pacer(self, rate: float) -> str | None:
        """A topic that brings one message per step."""
        for topic in sorted(self.measured):
            times = self._times[topic]
            # A coarse /clock gives several messages one time, and only the count shows it.
            counted = (len(times) - 1) / (times[-1] - times[0])
            matches = math.isclose(topic_rate(times) or 0, rate, rel_tol=_PULL)
            if matches and counted < 1.1 * rate and is_steady(times):
                return topic
        return None
