"""Poses, maps and routes to and from their ROS messages."""

import array
import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import PoseStamped, Quaternion
from nav_msgs.msg import OccupancyGrid, Path
from numpy.typing import NDArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.maps import UNKNOWN, MapError, OccupancyMap

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FARTHEST = 98  # RViz's costmap colours run from 1 to 98


def read_pose(message: PoseMessage) -> Pose:
    q = message.orientation  # this form holds for a quaternion of any length
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
    return Pose(message.position.x, message.position.y, yaw)


def write_pose(pose: Pose, position: Any, orientation: Quaternion) -> None:
    """Fill in the two halves of a Pose or a Transform message."""
    position.x, position.y = float(pose.x), float(pose.y)
    orientation.z, orientation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)


def read_grid(message: OccupancyGrid) -> OccupancyMap:
    info = message.info
    if len(message.data) != info.width * info.height:
        raise MapError(
            f"the map says {info.width} x {info.height} cells, but holds {len(message.data)}"
        )
    percent = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
    resolution = float(str(np.float32(info.resolution)))  # 0.05 as in the map's file
    return OccupancyMap.from_occupancy(percent, resolution, read_pose(info.origin))


def grid_message(
    header: Header, cells: NDArray[np.int8], resolution: float, origin: Pose
) -> OccupancyGrid:
    message = OccupancyGrid(header=header)
    message.info.height, message.info.width = cells.shape
    message.info.resolution = float(resolution)
    write_pose(origin, message.info.origin.position, message.info.origin.orientation)
    message.data = array.array("b", cells.tobytes())  # a list would be checked cell by cell
    return message


def travel_time_message(
    header: Header, seconds: NDArray[np.float32], resolution: float, origin: Pose
) -> OccupancyGrid:
    """From 1 at the goal to FARTHEST at the farthest cell; unknown where there is no way."""
    reachable = np.isfinite(seconds)
    times = seconds[reachable]
    cells = np.full(seconds.shape, UNKNOWN, np.int8)
    cells[reachable] = 1.5 + times * ((FARTHEST - 1) / times.max(initial=1e-6))
    return grid_message(header, cells, resolution, origin)


def path_message(header: Header, points: Floats) -> Path:
    """Each pose faces the next, and the last keeps the heading before it."""
    steps = np.diff(points, axis=0)
    headings = np.arctan2(steps[:, 1], steps[:, 0]).tolist() or [0.0]
    poses = [PoseStamped(header=header) for _ in points]
    for stamped, (x, y), yaw in zip(poses, points, [*headings, headings[-1]], strict=False):
        write_pose(Pose(x, y, yaw), stamped.pose.position, stamped.pose.orientation)
    return Path(header=header, poses=poses)
