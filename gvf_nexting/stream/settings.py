"""Every setting of nexting, for ROS parameters, YAML files and flags alike.

config/nexting.yaml explains each of them.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from gvf_nexting.common.errors import NextingError
from gvf_nexting.nexting.answering.question import Question

_REACH_SECONDS, _REACH_STEPS = 10.0, 300  # a much longer reach costs accuracy at short horizons
MAX_RATE = 10_000.0
MAX_OUTPUTS = 100  # of horizons, and of time scales: each has its own topics
NO_INPUTS = ("none",)  # as `inputs`; leaving that unset takes the commands that are found
CHANGEABLE = ("horizons", "time_scales", "learning")  # while it runs


@dataclass(frozen=True)
class NextingSettings:
    signals: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    rate: float | None = None
    trigger: str | None = None
    horizons: tuple[float, ...] = (0.1, 0.5, 1.0)
    max_horizon: float | None = None
    time_scales: tuple[float, ...] = ()
    questions: dict[str, Question] = field(default_factory=dict)
    features: Literal["dense", "tiles"] = "dense"
    learning: bool = True
    checkpoint: str | None = None
    checkpoint_period: float = 60.0

    def __post_init__(self) -> None:
        # A ROS parameter file has no null, and cannot hold an empty list, so these mean "unset".
        for name in ("rate", "trigger", "max_horizon", "checkpoint"):
            object.__setattr__(self, name, getattr(self, name) or None)
        for name in ("signals", "inputs", "time_scales"):
            if tuple(getattr(self, name)) in (("",), (0.0,)):
                object.__setattr__(self, name, ())

        if "none" in self.inputs and len(self.inputs) > 1:
            raise NextingError('inputs has "none" among others; give either that or the others')
        if self.rate is not None and not 0 < self.rate <= MAX_RATE:
            raise NextingError(
                f"rate is {self.rate:g}; it must be above 0 and at most {MAX_RATE:g} Hz, "
                "or 0 to follow the sensors"
            )
        if not self.horizons:
            raise NextingError("horizons is empty; give at least one, such as [0.5]")
        _check_durations("horizons", self.horizons)
        _check_durations("time_scales", self.time_scales)
        _check_durations("checkpoint_period", (self.checkpoint_period,))
        if self.max_horizon is not None:
            _check_durations("max_horizon", (self.max_horizon,))
            self.check_reach(self.max_horizon)
        taken = {*map(time_scale_name, self.time_scales), *map(horizon_name, self.horizons)}
        for name in self.questions:
            if name in taken or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
                raise NextingError(
                    f'question "{name}" needs a name of its own that can end a topic name: '
                    "a letter, then letters, digits and single underscores"
                )

    @property
    def named_inputs(self) -> tuple[str, ...]:
        return () if tuple(self.inputs) == NO_INPUTS else self.inputs

    @property
    def question_signals(self) -> tuple[str, ...]:
        """What the questions are about. Those that are not forecast must be read as inputs."""
        return tuple(dict.fromkeys(s for q in self.questions.values() for s in q.signals))

    def reach(self, rate: float) -> float:
        """The longest horizon that a new model at this rate should be able to answer."""
        return self.max_horizon or max(_REACH_SECONDS, _REACH_STEPS / rate, 2 * max(self.horizons))

    def check_reach(self, reach: float) -> None:
        if max(self.horizons) > reach:
            raise NextingError(
                f"horizon {max(self.horizons):g} s is past max_horizon, {reach:g} s; "
                "ask for a shorter one, or start afresh with a larger max_horizon"
            )


def horizon_name(seconds: float) -> str:
    """The end of a horizon's topics: h500ms for 0.5, h2_5ms for 0.0025."""
    return f"h{_milliseconds(seconds)}"


def time_scale_name(seconds: float) -> str:
    """The end of a discounted prediction's topic: t2000ms for 2.0."""
    return f"t{_milliseconds(seconds)}"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.3f}".rstrip("0").rstrip(".").replace(".", "_") + "ms"


def _check_durations(name: str, durations: tuple[float, ...]) -> None:
    if len(durations) > MAX_OUTPUTS:
        raise NextingError(f"{name} has {len(durations)} entries; the limit is {MAX_OUTPUTS}")
    for seconds in durations:
        if not 0 < seconds < math.inf:
            raise NextingError(f"{name} has {seconds:g}; it takes positive times in seconds")
    for label, count in Counter(map(_milliseconds, durations)).items():
        if count > 1:
            raise NextingError(f"{name} has {label.replace('_', '.')} twice; give it once")
