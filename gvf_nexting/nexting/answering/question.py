"""What can be asked."""

import dataclasses
import difflib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from gvf_nexting.common.errors import NextingError

Kind = Literal["sum", "mean", "chance"]
TIME = "time"  # the cumulant that is the length of a step


@dataclass(frozen=True)
class Condition:
    """It is met at every step at which `signal` is `above` or `below` its threshold."""

    signal: str
    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        if not self.limits:
            raise NextingError(f'{self.signal} needs a threshold; give "above" or "below"')
        if not all(math.isfinite(threshold) for _, threshold in self.limits):
            raise NextingError(f"the threshold on {self.signal} must be a finite number")
        if self.above is not None and self.below is not None and self.above < self.below:
            raise NextingError(
                f"{self.signal} is always above {self.above} or below {self.below}; "
                "to end outside a range, swap them"
            )

    @property
    def limits(self) -> list[tuple[int, float]]:
        """(sign, threshold): it is met where sign · (signal − threshold) is positive."""
        both = (1, self.above), (-1, self.below)
        return [(sign, threshold) for sign, threshold in both if threshold is not None]


@dataclass(frozen=True)
class Question:
    """What will `cumulant` add up to, over about `time_scale` seconds, `until` a signal ends it?

    The answer is the sum of γ**j * cumulant[t + 1 + j], with γ = `discount(time_scale, rate)`, up
    to and including the first step at which `until` is `above` or `below` its threshold, or
    `any_of` the named conditions is met. The cumulant "time" makes that the seconds until then,
    or `time_scale` if it never happens. The `kind` "mean" divides a sum by that of its weights,
    and "chance" adds up the ending itself. `holding` names commands, and asks what would happen
    if they kept their present values.
    """

    cumulant: str = TIME
    time_scale: float = 10.0
    until: str | None = None
    above: float | None = None
    below: float | None = None
    kind: Kind = "sum"
    any_of: dict[str, Condition] = field(default_factory=dict, hash=False)
    holding: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        commands = [self.holding] if isinstance(self.holding, str) else self.holding
        object.__setattr__(self, "holding", tuple(filter(None, commands)))  # ROS has no empty list
        if not 0 < self.time_scale < math.inf:
            raise NextingError(
                f"a question's time_scale is {self.time_scale}; give a positive time in seconds"
            )
        if self.kind not in get_args(Kind):
            raise NextingError(f"a question's kind is {self.kind!r}; give sum, mean or chance")
        if (self.until is None) != (self.above is self.below is None):
            raise NextingError(
                'a question that ends needs both "until", a signal, and "above" or "below", '
                "its threshold"
            )
        if not isinstance(self.any_of, dict) or not all(
            isinstance(condition, Condition) for condition in self.any_of.values()
        ):
            raise NextingError('any_of takes named conditions: {"wall": Condition("range", ...)}')
        ends, is_timed = bool(self.conditions), self.cumulant == TIME
        if self.kind == "mean" and (ends or is_timed):
            raise NextingError('a mean needs a "cumulant", the signal to average, and no ending')
        if self.kind == "chance" and not (ends and is_timed):
            raise NextingError('a chance needs "until" or "any_of", its event, and no "cumulant"')
        if is_timed and not ends:
            raise NextingError(
                'a question needs a "cumulant", the signal to add up, or "until", the signal '
                "to wait for"
            )

    @property
    def conditions(self) -> list[Condition]:
        """All that end it."""
        first = [] if self.until is None else [Condition(self.until, self.above, self.below)]
        return first + [self.any_of[name] for name in sorted(self.any_of)]

    @property
    def signals(self) -> tuple[str, ...]:
        """The signals that it is about."""
        summed = [] if self.cumulant == TIME else [self.cumulant]
        return tuple(dict.fromkeys([*summed, *(c.signal for c in self.conditions), *self.holding]))

    def renamed(self, rename: Callable[[str], str]) -> "Question":
        """The same question, with each of its signals under another name."""
        return dataclasses.replace(
            self,
            cumulant=TIME if self.cumulant == TIME else rename(self.cumulant),
            until=self.until and rename(self.until),
            any_of={
                name: Condition(rename(c.signal), c.above, c.below)
                for name, c in self.any_of.items()
            },
            holding=tuple(map(rename, self.holding)),
        )


def discount(time_scale: float, rate: float) -> float:
    """The discount per step whose weights add up to `time_scale` seconds, or at least one step."""
    return max(0.0, 1.0 - 1.0 / (time_scale * rate))


def positions(question: Question, columns: Sequence[str]) -> dict[str, int]:
    """The column of each signal that a question is about."""
    for signal in question.signals:
        if signal not in columns:
            raise NextingError(
                f'a question is about "{signal}", which is not a signal; the nearest are '
                + ", ".join(difflib.get_close_matches(signal, columns, 5, 0.0))
            )
    return {signal: list(columns).index(signal) for signal in question.signals}
