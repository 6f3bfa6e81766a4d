"""What the navigator tells the robot and its operator."""

from enum import Enum
from typing import NamedTuple


class Command(NamedTuple):
    speed: float  # m/s, forward
    turn_rate: float  # rad/s, anticlockwise


STOP = Command(0.0, 0.0)


class State(Enum):
    IDLE = "idle"
    WAITING = "waiting"
    PLANNING = "planning"
    DRIVING = "driving"
    RECOVERING = "recovering"
    ARRIVED = "arrived"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Status(NamedTuple):
    state: State
    reason: str = ""
