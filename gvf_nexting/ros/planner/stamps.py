"""How old a reading is on arrival, as far as its stamp can be believed."""

import math

from std_msgs.msg import Header

ON_TIME = 0.3  # seconds; a stamp this near to the node's clock is from that clock
MAX_DELAY = 60.0  # and one farther off than this is from another


def stamp_seconds(header: Header) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


class Stamps:
    """A late stream looks like a clock that is behind, unless another stream is on time."""

    def __init__(self) -> None:
        self._ages: dict[str, float] = {}
        self.problems: dict[str, str] = {}  # by topic

    def age(self, topic: str, header: Header, now: float) -> float:
        """Seconds since the reading was taken; zero if there is no telling."""
        stamp = stamp_seconds(header)
        age = self._ages[topic] = now - stamp if stamp else math.inf
        self.problems.pop(topic, None)
        for other, others_age in self._ages.items():
            lag = age - max(others_age, 0.0)
            if abs(others_age) <= ON_TIME < lag < MAX_DELAY:
                self.problems[topic] = (
                    f"{topic} is stamped well behind {other}: it comes late, or its clock is off"
                )
                return lag
        return age if 0 <= age <= ON_TIME else 0.0
