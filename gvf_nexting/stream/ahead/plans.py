"""Commands that are known in advance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.stream.signals.messages import Message, stamp_of

MAX_POINTS = 100_000
_LONE_POINT = 10**9  # nanoseconds for which a plan of one point lasts


class CommandPlan(NamedTuple):
    """Each row of `values` is commanded from its time until the next. Times are nanoseconds."""

    names: list[str]
    times: NDArray[np.int64]
    values: Floats
    end: int


def read_plan(
    trajectory: Message, names: list[str], inputs: Sequence[str], now: int
) -> CommandPlan | None:
    """The plan in a JointTrajectory whose joints have these names. With no points there is none."""
    points = trajectory.points
    if not points:
        return None
    if len(points) > MAX_POINTS:
        raise NextingError(f"it has {len(points):,} points; the limit is {MAX_POINTS:,}")
    _check_names(names, inputs)
    for index, point in enumerate(points):
        if len(point.positions) != len(names):
            raise NextingError(
                f"point {index} has {counted(len(point.positions), 'position')} for "
                f"{counted(len(names), 'name')}; put a command for each name in `positions`"
            )
    values = np.array([point.positions for point in points], np.float64)
    for index, column in np.argwhere(~np.isfinite(values)):
        raise NextingError(
            f"point {index} has {values[index, column]} for {names[column]}; "
            "every command must be a finite number"
        )
    offsets = [p.time_from_start.sec * 10**9 + p.time_from_start.nanosec for p in points]
    times = (stamp_of(trajectory) or now) + np.array(offsets, np.int64)
    for index in np.flatnonzero(np.diff(times) <= 0).tolist():
        raise NextingError(
            f"point {index + 1} does not come after point {index}; `time_from_start` must increase"
        )
    end = int(times[-1]) + (_LONE_POINT if len(times) == 1 else 0)
    if end <= now:
        raise NextingError(
            "its last point was past when it came; stamp it by this node's clock, "
            "or with zero to start it at once"
        )
    return CommandPlan(names, times, values, end)


def _check_names(names: list[str], inputs: Sequence[str]) -> None:
    unknown = [name for name in names if name not in inputs]
    if unknown or not names:
        problem = f"{listed(unknown, 5)} is not an input" if unknown else "`joint_names` is empty"
        choices = f"the inputs are {listed(inputs, 24)}"
        raise NextingError(
            f"{problem}; {choices if inputs else 'there are none until a command has been heard'}"
        )
    if len(set(names)) < len(names):
        raise NextingError(f"{max(names, key=names.count)} is named twice; name it once")
