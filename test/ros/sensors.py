"""Sensor messages for the nexting node's tests."""

import math

from rclpy.time import Time
from sensor_msgs.msg import Imu, LaserScan


def imu(seconds, stamped=True):
    """A gyro that swings once a second."""
    message = Imu()
    message.angular_velocity.z = math.sin(math.tau * seconds)
    message.linear_acceleration.x = 1 + math.cos(math.tau * seconds)
    if stamped:
        message.header.stamp = Time(nanoseconds=round(seconds * 1e9)).to_msg()
    return message


def scan(beams, front=1.0):
    """A wall ahead and one 3 m away elsewhere, with every kind of invalid reading."""
    step = math.tau / beams
    ranges = [front if abs(beam * step - math.pi) < 0.2 else 3.0 for beam in range(beams)]
    ranges[beams // 2 : beams // 2 + 3] = [math.nan, 0.0, math.inf]
    message = LaserScan(angle_min=-math.pi, angle_increment=step, range_min=0.1, range_max=8.0)
    message.header.frame_id, message.ranges = "laser", ranges
    return message
