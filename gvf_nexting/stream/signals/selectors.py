"""Selectors: the text that names a topic, a part of its messages, or one number in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gvf_nexting.common.errors import NextingError

# Each step is a field's name, or an index or key in brackets: ("position", "[elbow]").
FieldPath = tuple[str, ...]

_KEY = r"\[(?:[^\[\]]|\[[^\[\]]*\])+\]"  # a joint may be called leg[0]
_FIELD = r"[A-Za-z]\w*"
_SELECTOR = re.compile(rf"([^.\[\]\s]+)((?:\.{_FIELD}(?:{_KEY})?)*)")


@dataclass(frozen=True)
class Selector:
    topic: str
    path: FieldPath = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        match = _SELECTOR.fullmatch(text.strip())
        if not match:
            raise NextingError(
                f'"{text}" is not a selector; write a topic (/imu), a part of it '
                "(/imu.angular_velocity) or a field (/imu.angular_velocity.z, /scan.ranges[0], "
                "/joint_states.position[elbow])"
            )
        return cls(match[1], tuple(re.findall(f"{_KEY}|{_FIELD}", match[2])))

    def on(self, topic: str) -> "Selector":
        return Selector(topic, self.path)

    def then(self, *steps: str) -> "Selector":
        return Selector(self.topic, self.path + steps)

    def __str__(self) -> str:
        return self.topic + "".join(step if is_key(step) else f".{step}" for step in self.path)


def columns_by_topic(names: Sequence[str]) -> dict[str, dict[int, Selector]]:
    topics: dict[str, dict[int, Selector]] = defaultdict(dict)
    for column, name in enumerate(names):
        selector = Selector.parse(name)
        topics[selector.topic][column] = selector
    return dict(topics)


def is_key(step: str) -> bool:
    return step.startswith("[")
