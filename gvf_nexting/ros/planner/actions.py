"""Nav2's two navigation actions, so that its clients work unchanged."""

import math
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import State as LifecycleState
from lifecycle_msgs.srv import GetState
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from rclpy.action import ActionServer, CancelResponse
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.status import State
from gvf_nexting.ros.navigation_messages import read_pose, write_pose
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.goal_sender import GoalSender

PASSED = 0.3  # metres of route from a pose on the way, at which the robot heads for the next
# Nav2's error codes are those of its planner and its controller.
UNKNOWN, NO_PROGRESS = 200, 105


class _Errand:
    """One goal of an action."""

    def __init__(self, handle: Any, action: Any) -> None:
        self.handle, self.action, self.result = handle, action, Future()
        request = handle.request
        poses = [request.pose] if action is NavigateToPose else request.poses
        self.poses: deque[PoseStamped] = deque(getattr(poses, "goals", poses))  # since Kilted
        self.started: Any = None
        self.recoveries, self.state = 0, State.IDLE


class NavigationActions:
    """Any new goal preempts the one under way, which is then aborted, as in Nav2."""

    def __init__(
        self,
        node: Node,
        navigator: Navigator,
        frames: Frames,
        sender: GoalSender,
        halt: Callable[[], None],
    ) -> None:
        self._node, self._navigator, self._frames = node, navigator, frames
        self._sender, self._halt = sender, halt
        self._errand: _Errand | None = None
        self._serve(NavigateToPose, "navigate_to_pose")
        self._serve(NavigateThroughPoses, "navigate_through_poses")
        # Nav2's Python commander waits for this before it sends a goal.
        node.create_service(GetState, "bt_navigator/get_state", _report_active)

    def update(self) -> None:
        """Call after each command, so that a goal ends only once its zero has gone out."""
        errand, (state, reason) = self._errand, self._navigator.status
        if errand is None:
            return
        if self._sender.goal is not errand.poses[0]:
            self._abort(errand, "preempted by another goal")
        elif errand.handle.is_cancel_requested:
            self._end(errand, errand.handle.canceled)
        elif self._sender.is_waiting:
            return
        elif state in (State.FAILED, State.CANCELLED):
            self._abort(errand, reason or "cancelled by the planner's own service")
        elif len(errand.poses) > 1 and (
            state is State.ARRIVED or self._navigator.distance_left < PASSED
        ):
            errand.poses.popleft()
            self._sender.send(errand.poses[0])
        elif state is State.ARRIVED:
            self._end(errand, errand.handle.succeed)
        else:
            errand.recoveries += state is State.RECOVERING and errand.state is not state
            errand.state = state
            errand.handle.publish_feedback(self._feedback(errand))

    def _serve(self, action: Any, name: str) -> None:
        async def execute(handle: Any) -> Any:
            errand = _Errand(handle, action)
            self._begin(errand)
            return await errand.result

        ActionServer(self._node, action, name, execute, cancel_callback=self._cancel)

    def _begin(self, errand: _Errand) -> None:
        if errand.handle.is_cancel_requested:
            self._end(errand, errand.handle.canceled)
        elif not errand.poses:
            self._abort(errand, "the goal has no poses")
        else:
            if errand.handle.request.behavior_tree:
                self._node.get_logger().warning("a goal's behavior_tree is ignored", once=True)
            if self._errand:
                self._abort(self._errand, "preempted by another goal")
            self._errand, errand.started = errand, self._node.get_clock().now()
            self._sender.send(errand.poses[0])

    def _cancel(self, handle: Any) -> CancelResponse:
        errand = self._errand
        if errand and errand.handle == handle and self._sender.goal is errand.poses[0]:
            self._sender.cancel()
            self._halt()
        return CancelResponse.ACCEPT

    def _abort(self, errand: _Errand, reason: str) -> None:
        code = NO_PROGRESS if reason.startswith("no progress") else UNKNOWN
        self._end(errand, errand.handle.abort, error_code=code, error_msg=reason)

    def _end(self, errand: _Errand, outcome: Callable[[], None], **fields: Any) -> None:
        outcome()
        errand.result.set_result(_message(errand.action.Result, **fields))
        if errand is self._errand:
            self._errand = None

    def _feedback(self, errand: _Errand) -> Any:
        navigator, now, here = self._navigator, self._node.get_clock().now(), PoseStamped()
        here.header.frame_id, here.header.stamp = self._frames.map, now.to_msg()
        if pose := navigator.pose:
            write_pose(pose, here.pose.position, here.pose.orientation)
        stops = [read_pose(stamped.pose) for stamped in errand.poses]
        later = sum(a.distance(b) for a, b in pairwise(stops))
        metres = navigator.distance_left + later
        seconds = navigator.eta + later / navigator.settings.max_speed
        if not math.isfinite(metres + seconds):  # clients take a distance of zero for arrival
            metres, seconds = pose.distance(stops[0]) + later if pose else math.inf, 0.0
        return _message(
            errand.action.Feedback,
            current_pose=here,
            navigation_time=(now - errand.started).to_msg(),
            estimated_time_remaining=Duration(seconds=seconds).to_msg(),
            number_of_recoveries=errand.recoveries,
            distance_remaining=float(metres),
            number_of_poses_remaining=len(errand.poses),
        )


def _message(kind: Any, **fields: Any) -> Any:
    """With those of the fields that this action has in this distribution."""
    return kind(
        **{name: fields[name] for name in kind.get_fields_and_field_types() & fields.keys()}
    )


def _report_active(_: GetState.Request, response: GetState.Response) -> GetState.Response:
    response.current_state = LifecycleState(id=LifecycleState.PRIMARY_STATE_ACTIVE, label="active")
    return response
