"""The planner node: topics in, a Navigator, velocity commands out."""

import contextlib
import dataclasses
import threading
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from geometry_msgs.msg import PoseArray, PoseStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP
from gvf_nexting.ros.checkpoints import Checkpoints, saved_files_folder
from gvf_nexting.ros.compilation import compile_for
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.goal_sender import GoalSender
from gvf_nexting.ros.planner.health import Health
from gvf_nexting.ros.planner.learned import LearnedMarkers
from gvf_nexting.ros.planner.maps import Maps
from gvf_nexting.ros.planner.obstacles import ObstacleMarkers
from gvf_nexting.ros.planner.plan_service import PlanService
from gvf_nexting.ros.planner.reports import Reports
from gvf_nexting.ros.planner.stamps import stamp_seconds
from gvf_nexting.ros.planner.transforms import Transforms
from gvf_nexting.ros.planner.velocity import VelocityPublisher
from gvf_nexting.ros.runtime import declare_settings, run_node, steady_clock

if TYPE_CHECKING:
    from gvf_nexting.ros.planner.actions import NavigationActions

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class PlannerNode(Node):
    """Callbacks and control share the executor's thread. Planning and saving have their own."""

    def __init__(self) -> None:
        super().__init__("planner")
        settings = declare_settings(self, PlannerSettings)
        model_file = settings.model_file or self._default_model_file()
        self._settings = settings = dataclasses.replace(settings, model_file=model_file)
        self._navigator = Navigator(dataclasses.replace(settings, map_file=""))
        compile_for(self, "planner")

        transforms = Transforms(self, self._now, settings.transform_timeout)
        self._frames = Frames(transforms, settings.map_frame)
        guard = self._stop_on_error()
        self._maps = Maps(self, self._navigator, self._frames, settings.map_file, guard)
        self._goals = GoalSender(self._navigator, self._frames, self._maps, self._now)
        self._velocity = VelocityPublisher(self, settings.cmd_vel_type)
        self._reports = Reports(self, self._navigator)
        self._obstacles = ObstacleMarkers(self, self._navigator)
        self._learned = LearnedMarkers(self, self._navigator)
        self._plans = PlanService(self, self._navigator, self._frames, self._maps)
        self._health = Health(self, settings)
        self._checkpoints = Checkpoints(
            self, model_file, settings.save_period, lambda: self._navigator.save
        )

        self._actions = self._serve_actions()
        if settings.use_lidar:
            self.create_subscription(LaserScan, "scan", guard(self._on_scan), NEWEST)
        self.create_subscription(Odometry, "odom", guard(self._on_odometry), NEWEST)
        self.create_subscription(PoseStamped, "goal_pose", guard(self._goals.send), 1)
        self.create_subscription(PoseArray, "goals", guard(self._goals.send), 1)
        self.create_service(Trigger, "~/cancel", self._on_cancel)
        self.create_timer(1 / settings.control_rate, guard(self._control))
        self.create_timer(0.2, guard(self._watch), clock=steady_clock())
        self.create_timer(1.0, guard(self._diagnose), clock=steady_clock())
        self.add_on_set_parameters_callback(_refuse_changes)

        self._closing = threading.Event()
        self._planning_error: Exception | None = None
        self._planning = threading.Thread(target=self._plan, daemon=True)
        self._planning.start()
        self._reports.progress([])
        self.get_logger().info(f"ready; what it learns is kept in {model_file}")

    def close(self) -> None:
        self._velocity.stop_for_good(self._frames.base)
        if self._actions and (self._navigator.active or self._goals.is_waiting):
            self._goals.fail("the planner was shut down")
            self._actions.update()
            for _ in range(20):  # or the client would wait for its result for ever
                self.executor.spin_once(timeout_sec=0.01)
        self._closing.set()
        self._planning.join()
        self._checkpoints.automatic = self._navigator.can_save
        self._checkpoints.close()

    def _serve_actions(self) -> "NavigationActions | None":
        try:
            from gvf_nexting.ros.planner.actions import NavigationActions
        except ModuleNotFoundError as error:
            self.get_logger().info(f"Nav2's actions are not served: {error.name} is not installed")
            return None
        self.uses_coroutines = True
        return NavigationActions(self, self._navigator, self._frames, self._goals, self._halt)

    def _on_odometry(self, message: Odometry) -> None:
        now = self._now()
        self._health.hear("odom", now)
        self._navigator.set_odometry(now, *self._frames.locate(message, now))

    def _on_scan(self, message: LaserScan) -> None:
        now = self._now()
        self._health.hear("scan", now)
        age = self._frames.stamps.age("scan", stamp_seconds(message.header), now)
        if scan := self._frames.mount(message):
            self._navigator.set_scan(now, scan, age)

    def _on_cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        response.message = (
            "cancelled" if self._goals.is_waiting or self._navigator.active else "no goal"
        )
        self._goals.cancel()
        self._halt()
        return response

    def _control(self) -> None:
        self._health.tick()
        if error := self._planning_error:
            self._planning_error = None
            raise error  # here, where it stops the robot
        self._goals.retry()
        self._velocity.send(self._navigator.command(self._now()), self._frames.base)
        self._reports.progress(self._causes())
        if self._actions:
            self._actions.update()

    def _watch(self) -> None:
        self._checkpoints.automatic = self._navigator.can_save
        self._velocity.follow_subscribers()
        if self._health.clock_stopped:
            self._halt()
            if self._actions:  # a cancel must still be answered
                self._actions.update()

    def _diagnose(self) -> None:
        trip = self._reports.progress(self._causes(), repeat=True)
        file_problems = [self._navigator.warning, self._checkpoints.problem or ""]
        problems = self._causes() + file_problems
        self._health.report(self._now(), trip, problems, self._frames.stamps.ages)

    def _causes(self) -> list[str]:
        inputs = *self._frames.problems.values(), *self._frames.stamps.problems.values()
        return [*inputs, *self._maps.problems.values(), self._velocity.problem]

    def _plan(self) -> None:
        while not self._closing.is_set():
            busy = False
            try:
                busy = self._navigator.work()
                self._reports.route(self._frames.map)
                self._obstacles.publish(self._frames.map)
                self._learned.publish(self._frames.map)
                busy |= self._plans.answer()
            except Exception as error:
                self._planning_error = error
            self._closing.wait(0 if busy else 0.01)

    def _default_model_file(self) -> str:
        """A robot and its simulation often differ in nothing but their domain."""
        name = self.get_fully_qualified_name().lstrip("/")
        return str(saved_files_folder() / f"{name}-domain{self.context.get_domain_id()}.npz")

    @contextlib.contextmanager
    def _stop_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._halt()
            self._goals.fail(f"internal error: {error!r}")
            self._reports.progress([])
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=10)

    def _halt(self) -> None:
        if self._velocity.last not in (None, STOP):
            self._velocity.send(STOP, self._frames.base)

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)


def _refuse_changes(_: object) -> SetParametersResult:
    """Or `ros2 param set` would report a lower speed limit that the robot doesn't keep."""
    return SetParametersResult(
        successful=False, reason="the planner reads parameters only at start"
    )


def main() -> int:
    return run_node(PlannerNode)
