"""How old a reading is on arrival, as far as its stamp can be believed."""

import math

from std_msgs.msg import Header

ON_TIME = 0.3  # seconds; an older reading is reported as late
# A stamp that is behind is taken for a delay up to here, and beyond for another clock's. Raising
# these stops more robots whose clocks are not synchronised.
MAX_DELAY = 1.5
MAX_DELAY_ON_OUR_CLOCK = 60.0  # once any stamp has shown that the robot shares the node's clock


def stamp_seconds(header: Header) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


class Stamps:
    """Tells a late stream from one that another clock has stamped."""

    def __init__(self) -> None:
        self.ages: dict[str, float] = {}  # by topic, where its stamps are on the node's clock
        self.problems: dict[str, str] = {}  # by topic
        self._max_delay = MAX_DELAY

    def age(self, topic: str, stamp: float, now: float) -> float:
        """Seconds since a reading that arrived `now` was taken; zero if there is no telling."""
        age, before = now - stamp if stamp else math.inf, self.ages.pop(topic, math.nan)
        self.problems.pop(topic, None)
        if -ON_TIME < age < self._max_delay or (age > 0 and abs(age - before) < MAX_DELAY):
            self.ages[topic], self._max_delay = max(age, 0.0), MAX_DELAY_ON_OUR_CLOCK
            if age > ON_TIME:
                self.problems[topic] = (
                    f"{topic} comes over {ON_TIME:g} s late; if only its clock is behind, "
                    "synchronise the clocks"
                )
        elif 0 < age < MAX_DELAY_ON_OUR_CLOCK:
            self.problems[topic] = (
                f"{topic} is stamped over {MAX_DELAY:g} s late, which is taken for a clock that "
                "is behind; synchronise the clocks"
            )
        return self.ages.get(topic, 0.0)
