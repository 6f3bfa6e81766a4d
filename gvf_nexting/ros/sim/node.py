"""A simulated robot as a node: it takes cmd_vel, and publishes map, odom, scan and imu."""

import math
from dataclasses import replace
from typing import Any

from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, LaserScan
from std_msgs.msg import Header

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.status import STOP, Command
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE
from gvf_nexting.ros.compilation import compile_for
from gvf_nexting.ros.navigation_messages import LATCHED
from gvf_nexting.ros.planner.transforms import TFMessage
from gvf_nexting.ros.planner.velocity import TYPES
from gvf_nexting.ros.runtime import declare_settings, run_node, steady_clock
from gvf_nexting.ros.sim import messages
from gvf_nexting.ros.sim.messages import BASE, transform_message
from gvf_nexting.sim.demo_world import DemoDoor, demo_world
from gvf_nexting.sim.people import Crowd
from gvf_nexting.sim.robot import Body, Robot
from gvf_nexting.sim.settings import SimSettings
from gvf_nexting.sim.world import World

STEP = 0.025  # simulated seconds
STEPS_PER_SCAN = 4
COMMAND_TIMEOUT = 0.5  # as a driver does, it stops when commands stop


class SimNode(Node):
    """With use_sim_time it publishes /clock. Without tf2_msgs, odom is in the map's frame."""

    def __init__(self) -> None:
        super().__init__("sim")
        settings = declare_settings(self, SimSettings)
        own_clock = self.get_parameter("use_sim_time").value
        if settings.real_time_factor != 1 and not own_clock:
            raise NextingError("real_time_factor needs use_sim_time:=true, on every node")
        compile_for(self, "simulator")
        self._robot = _place_robot(settings)
        self._door = None if settings.map_file else DemoDoor(self._robot.world)
        self._command, self._commanded, self._steps = STOP, 0.0, 0

        self._clock_out = self.create_publisher(Clock, "/clock", 10) if own_clock else None
        self._tf = self.create_publisher(TFMessage, "/tf", 100) if TFMessage else None
        self._odom = self.create_publisher(Odometry, "odom", 10)
        self._scan = self.create_publisher(LaserScan, "scan", 10)
        self._imu = self.create_publisher(Imu, "imu", 10)
        self.create_publisher(OccupancyGrid, "map", LATCHED).publish(
            messages.map_message(Header(frame_id="map"), self._robot.world)
        )
        self.create_subscription(TYPES[settings.cmd_vel_type], "cmd_vel", self._obey, 1)
        self.create_timer(STEP / settings.real_time_factor, self._step, clock=steady_clock())
        self.get_logger().info(f"simulating {settings.map_file or 'the demo world'}")

    def _obey(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        command = Command(twist.linear.x, twist.angular.z)
        self._command = command if math.isfinite(sum(command)) else STOP
        self._commanded = self._robot.time

    def _step(self) -> None:
        robot, contacts = self._robot, self._robot.contacts.total()
        command = self._command if robot.time - self._commanded < COMMAND_TIMEOUT else STOP
        robot.step(*command, STEP)
        if self._door:
            self._door.follow(robot.pose)
        if robot.contacts.total() > contacts:
            self.get_logger().warning(f"contact at ({robot.pose.x:.2f}, {robot.pose.y:.2f})")
        stamp = (Time(seconds=robot.time) if self._clock_out else self.get_clock().now()).to_msg()
        on_map, on_odom, on_base = (Header(stamp=stamp, frame_id=f) for f in ("map", "odom", BASE))
        if self._clock_out:
            self._clock_out.publish(Clock(clock=stamp))
        if self._tf:
            correction = transform_message(on_map, "odom", robot.correction)
            odometry = transform_message(on_odom, BASE, robot.odometry)
            self._tf.publish(TFMessage(transforms=[correction, odometry]))
        self._imu.publish(messages.imu_message(on_base, robot))
        if self._steps % STEPS_PER_SCAN == 0:
            self._scan.publish(messages.scan_message(on_base, robot))
        self._odom.publish(messages.odometry_message(on_odom if self._tf else on_map, robot))
        self._steps += 1


def _place_robot(settings: SimSettings) -> Robot:
    if settings.map_file:
        floor = read_map(settings.map_file)
        world = World(floor.cells != FREE, floor.resolution, Pose(*floor.origin))
    else:
        world = demo_world()
    world.crowd = Crowd.pacing(settings.people) if settings.people else None
    start, body = Pose(*settings.start), Body(settings.robot_radius, settings.footprint)
    if not TFMessage:  # odom then carries the localisation, and odometry must not jump (REP 105)
        body = replace(body, localisation_period=0.0, position_noise=0.001, heading_noise=0.001)
    robot = Robot(world, start, settings.seed, body)
    if robot.touches(start):
        raise NextingError(
            f"the robot does not fit at ({start.x:g}, {start.y:g}); "
            "set start to [x, y, yaw] in free space"
        )
    return robot


def main() -> int:
    return run_node(SimNode)
