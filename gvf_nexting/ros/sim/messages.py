"""What a simulated robot's drivers would publish."""

import array

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import Imu, LaserScan
from std_msgs.msg import Header

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.maps import OCCUPIED
from gvf_nexting.ros.navigation_messages import grid_message, write_pose
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.world import World

BASE = "base_link"


def map_message(header: Header, world: World) -> OccupancyGrid:
    return grid_message(header, world.occupied * np.int8(OCCUPIED), world.resolution, world.origin)


def odometry_message(header: Header, robot: Robot) -> Odometry:
    """Raw in the odom frame, and already localised in the map's."""
    localised = header.frame_id == "map"
    pose = robot.correction.compose(robot.odometry) if localised else robot.odometry
    message = Odometry(header=header, child_frame_id=BASE)
    write_pose(pose, message.pose.pose.position, message.pose.pose.orientation)
    message.twist.twist.linear.x, message.twist.twist.angular.z = robot.speed, robot.turn_rate
    return message


def scan_message(header: Header, robot: Robot) -> LaserScan:
    scan = robot.scan()
    return LaserScan(
        header=header,
        angle_min=scan.angle_min,
        angle_max=scan.angle_min + scan.angle_increment * (robot.lidar.beams - 1),
        angle_increment=scan.angle_increment,
        range_min=scan.range_min,
        range_max=scan.range_max,
        ranges=array.array("f", np.asarray(scan.ranges, np.float32).tobytes()),
    )


def imu_message(header: Header, robot: Robot) -> Imu:
    message = Imu(header=header)
    message.orientation_covariance[0] = -1.0  # it estimates no orientation
    turning, pushing = message.angular_velocity, message.linear_acceleration
    (turning.x, turning.y, turning.z), (pushing.x, pushing.y, pushing.z) = robot.imu()
    return message


def transform_message(header: Header, child: str, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child)
    write_pose(pose, message.transform.translation, message.transform.rotation)
    return message
