"""When to step, and at what rate."""

import math
from collections import defaultdict

from gvf_nexting.stream.timing import default_rate, is_break, is_steady, topic_rate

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
    """Measures each topic once, over its first messages.

    Stamps are free of transport jitter, so they are used if they advance at the pace of the node's
    clock. A trigger's stamps are the clock of its forecasts, and are used at any pace.
    """

    def __init__(self, trigger: str | None) -> None:
        self.measured: dict[str, list[float]] = {}
        self._trigger = trigger
        self._receipts: dict[str, list[float]] = defaultdict(list)
        self._stamps: dict[str, list[float]] = defaultdict(list)

    def add(self, topic: str, now: float, stamp: float) -> bool:
        """Whether this message completes its topic's measurement."""
        receipts, stamps = self._receipts[topic], self._stamps[topic]
        if receipts and (now < receipts[-1] or len(receipts) >= _MOST_MESSAGES):
            receipts.clear()  # the clock went back, or stands still
            stamps.clear()
        if now:  # it is zero until /clock starts
            receipts.append(now)
            if len(stamps) == len(receipts) - 1 and (not stamps or stamp > stamps[-1]):
                stamps.append(stamp)
        times = self._times(topic)
        needed = _FEWEST_MESSAGES if _span(times) >= _MEASURING_SECONDS else _MOST_MESSAGES
        if len(times) >= needed and _span(_settled(times)):
            self.measured[topic] = _settled(times)
        return topic in self.measured

    def rate(self) -> float | None:
        """The rate to run at. A topic that is not yet half measured does not count."""
        return default_rate(
            topic_rate(_settled(self._times(topic)))
            for topic, receipts in self._receipts.items()
            if topic in self.measured or _span(receipts) >= _MEASURING_SECONDS / 2
        )

    def pacer(self, rate: float) -> str | None:
        """A topic that brings one message per step."""
        for topic, times in sorted(self.measured.items()):
            # A coarse /clock gives several messages one time, and only the count shows it.
            counted = (len(times) - 1) / _span(times)
            matches = math.isclose(topic_rate(times) or 0, rate, rel_tol=_PULL)
            if matches and counted < 1.1 * rate and is_steady(times):
                return topic
        return None

    def _times(self, topic: str) -> list[float]:
        receipts, stamps = self._receipts[topic], self._stamps[topic]
        spans = _span(_settled(stamps)), _span(_settled(receipts))
        agree = topic == self._trigger or math.isclose(*spans, rel_tol=0.1)
        return stamps if agree and len(stamps) == len(receipts) else receipts


def _settled(times: list[float]) -> list[float]:
    """The first messages queue up while the model is built, and then arrive all at once."""
    return times[len(times) // 3 :]


def _span(times: list[float]) -> float:
    return times[-1] - times[0] if times else 0.0
