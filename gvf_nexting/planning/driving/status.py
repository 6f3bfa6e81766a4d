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


DRIVING = Status(State.DRIVING)
BLOCKED = Status(State.WAITING, "an obstacle is in the way")
BLIND = Status(State.WAITING, "the lidar is blind ahead: it has not seen that the way is free")
DRIFTING = Status(State.WAITING, "a drift is carrying the robot towards an obstacle")
STALLED = Status(State.RECOVERING, "stalled: the robot does not move as commanded")
HELD = Status(State.RECOVERING, "stalled: the robot does not obey; is it stopped or overridden?")
