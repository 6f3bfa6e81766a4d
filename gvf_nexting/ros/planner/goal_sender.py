"""Hands each goal to the navigator, once it can be placed on the map."""

import time
from collections.abc import Callable

from geometry_msgs.msg import PoseArray, PoseStamped

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.maps import Maps
from gvf_nexting.ros.planner.transforms import BadTransform

WAIT = 3.0  # seconds that a goal may wait for its frame to appear on TF


class GoalSender:
    def __init__(
        self, navigator: Navigator, frames: Frames, maps: Maps, now: Callable[[], float]
    ) -> None:
        self._navigator, self._frames, self._maps, self._now = navigator, frames, maps, now
        self.goal: PoseStamped | PoseArray | None = None  # the last one, whatever became of it
        self.is_waiting, self._deadline = False, 0.0

    def send(self, goal: PoseStamped | PoseArray) -> None:
        """Of an array, the robot goes to whichever is soonest."""
        self.goal, self.is_waiting, self._deadline = goal, True, time.monotonic() + WAIT
        self.retry()

    def retry(self) -> None:
        if self.goal is None or not self.is_waiting:
            return
        try:
            self._maps.prepare()
            header, poses = self.goal.header, getattr(self.goal, "poses", None)
            each = (
                [self.goal]
                if poses is None
                else [PoseStamped(header=header, pose=p) for p in poses]
            )
            self._navigator.set_goals(self._now(), map(self._frames.goal, each))
            self.is_waiting = False
        except BadTransform as error:
            if time.monotonic() < self._deadline:
                self._navigator.cancel()  # the old goal is no longer wanted
            else:
                self.fail(f"cannot place the goal: {error}")

    def cancel(self) -> None:
        self.is_waiting = False
        self._navigator.cancel()

    def fail(self, reason: str) -> None:
        self.is_waiting = False
        self._navigator.fail(reason)
