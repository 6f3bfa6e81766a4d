"""A plan, made ready to be followed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats

SPACING = 0.05  # metres between a route's points
MIN_LOOKAHEAD, CALM_LOOKAHEAD = 0.3, 0.45  # metres
LOOKAHEAD_TIME = 1.2  # seconds: to steer for a point any nearer than this is to weave
BEND_TIME = 0.9  # seconds in which the robot may cover the straight part of the way ahead
MAX_CUT = 0.04  # metres by which steering for a point ahead may cut a corner


class Goal(NamedTuple):
    x: float
    y: float
    yaw: float | None


class Route(NamedTuple):
    goal: Goal
    points: Floats  # (n, 2), evenly spaced
    times: Floats  # seconds from the start to each point
    targets: NDArray[np.intp]  # for each point, the later one to steer for
    speeds: Floats  # m/s at each point; lower before a bend
    plain_times: Floats  # as `times`, with nothing learned

    @classmethod
    def through(cls, goal: Goal, corners: Floats, times: Floats, max_speed: float) -> "Route":
        """From a plan's points, and its times at full speed."""
        along = np.concatenate([[0.0], np.hypot(*np.diff(corners, axis=0).T).cumsum()])
        even = np.linspace(0.0, along[-1], math.ceil(along[-1] / SPACING) + 1)
        points = np.column_stack([np.interp(even, along, axis) for axis in corners.T])
        lookahead = _lookahead(points, max(CALM_LOOKAHEAD, max_speed * LOOKAHEAD_TIME))
        targets = np.minimum(np.arange(len(points)) + lookahead, len(points) - 1)
        speeds = np.minimum(lookahead * SPACING / BEND_TIME, max_speed)
        steps = np.diff(np.interp(even, along, times), prepend=0.0)
        times = np.cumsum(steps * max_speed / speeds)
        return cls(goal, points, times, targets, speeds, times)

    @property
    def line(self) -> NDArray[np.complex128]:
        """The points as x + iy."""
        return np.asarray(self.points[:, 0] + 1j * self.points[:, 1])

    def nearest(self, point: complex) -> int:
        return int(np.abs(self.line - point).argmin())

    def parts_from(self, later: "Route") -> bool:
        """Whether a route that was planned on the way along this one sets off another way."""
        here, ahead = self.nearest(later.line[0]), round(CALM_LOOKAHEAD / SPACING)
        return bool(abs(self.line[here:][:ahead][-1] - later.line[:ahead][-1]) > CALM_LOOKAHEAD)

    def delayed(self, pace: float, places: NDArray[np.complex128], seconds: Floats) -> "Route":
        """At this usual pace, and losing these seconds over the metre around each place."""
        lost, half = np.zeros(len(self.points)), round(0.5 / SPACING)
        for place, delay in zip(places[seconds != 0], seconds[seconds != 0], strict=True):
            middle = self.nearest(place)
            around = lost[max(middle - half, 1) : middle + half]
            around += delay / max(len(around), 1)
        steps = pace * np.diff(self.plain_times, prepend=0.0)
        return self._replace(times=np.cumsum(np.maximum(steps + lost, steps / 4)))


def _lookahead(points: Floats, farthest: float) -> NDArray[np.intp]:
    """How many points ahead of each one the route is still nearly straight."""
    index, last = np.arange(len(points)), len(points) - 1
    shortest = round(MIN_LOOKAHEAD / SPACING)
    longest = math.ceil(farthest / SPACING)
    lookahead, straight = np.full(len(points), shortest), np.ones(len(points), bool)
    for count in range(shortest + 1, longest + 1):
        ends = np.minimum(index + count, last)
        cut = points + points[ends] - points[(index + ends) // 2] - points[(index + ends + 1) // 2]
        straight &= np.hypot(*cut.T) / 2 <= MAX_CUT
        lookahead[straight] = count
    return lookahead
