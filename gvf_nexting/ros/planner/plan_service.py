"""`~/get_plan`: the route between any two poses, in learned time, without moving."""

from collections import deque
from concurrent.futures import Future

from nav_msgs.srv import GetPlan
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Header

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.ros.navigation_messages import path_message, write_pose
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.maps import Maps
from gvf_nexting.ros.planner.transforms import BadTransform
from gvf_nexting.ros.services import serve_later


class PlanService:
    """The service has no field for an error, so no route is an empty plan and a line in the log."""

    def __init__(self, node: Node, navigator: Navigator, frames: Frames, maps: Maps) -> None:
        self._node, self._navigator, self._frames, self._maps = node, navigator, frames, maps
        self._asked: deque[tuple[Pose, Pose, float, GetPlan.Response, Future[None]]] = deque()
        serve_later(node, GetPlan, "~/get_plan", self._accept)

    def answer(self) -> bool:
        """Answer one request, if there is any. For the planning thread."""
        if not self._asked:
            return False
        start, goal, tolerance, response, done = self._asked.popleft()
        try:
            route, now = self._navigator.plan(start, goal, tolerance), self._node.get_clock().now()
            frame = self._frames.map
            plan = path_message(Header(stamp=now.to_msg(), frame_id=frame), route.points)
            for pose, seconds in zip(plan.poses, route.times.tolist(), strict=True):
                stamp = (now + Duration(nanoseconds=round(seconds * 1e9))).to_msg()
                pose.header = Header(stamp=stamp, frame_id=frame)
            last, (x, y) = plan.poses[-1].pose, route.points[-1]
            write_pose(Pose(x, y, goal.yaw), last.position, last.orientation)
            response.plan = plan
        except NextingError as error:
            self._node.get_logger().warning(f"no plan: {error}")
        finally:
            done.set_result(None)
        return True

    def _accept(self, request: GetPlan.Request, response: GetPlan.Response) -> Future[None]:
        done: Future[None] = Future()
        try:
            self._maps.prepare()
            ends = (self._frames.goal(end) for end in (request.start, request.goal))
            start, goal = (Pose(x, y, yaw or 0.0) for x, y, yaw in ends)
            self._asked.append((start, goal, request.tolerance, response, done))
        except BadTransform as error:
            self._node.get_logger().warning(f"no plan: {error}")
            done.set_result(None)
        return done
