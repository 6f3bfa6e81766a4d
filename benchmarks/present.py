"""How far `~/now/odom` is from the true present when odometry comes 0.2 s late.

    python benchmarks/present.py [../shared/data]

Every sensor is delayed and the commands are not. The messages go through the node's own stream,
with default settings and from a cold start, and the last 80% are scored against the odometry that
was measured at the time of delivery. The rival holds the late message's twist.
"""

import copy
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from std_msgs.msg import Header

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.ros.sim.messages import imu_message, odometry_message
from gvf_nexting.sim.demo_world import demo_world
from gvf_nexting.sim.robot import Body, Robot
from gvf_nexting.sim.world import Contact
from gvf_nexting.stream.ahead.carriers import ODOMETRY, MotionCarrier
from gvf_nexting.stream.live import LiveStream
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.commands import drives
from gvf_nexting.stream.signals.messages import stamp_of, type_of
from gvf_nexting.stream.signals.selectors import columns_by_topic

DELAY = 0.2
EPOCH = 1000.0
BAGS = {
    "tb3_odom_db3": ("/odom", "/cmd_vel"),
    "tb3_scan_db3": ("/odom", "/cmd_vel"),
    "neato_db3": ("/odom", "/cmd_vel"),
    "husky_ros1": ("/husky_velocity_controller/odom", "/imu/data"),
}


class Replay:
    """The node, less ROS: it finds its topics, and carries the newest message of one forward."""

    def __init__(self, **settings):
        self.stream = LiveStream(NextingSettings(**settings), None, lambda *_: None, self._arrange)

    def _arrange(self, model):
        topics = columns_by_topic(model.forecaster.signals)
        self.paths = {t: {s.path: c for c, s in found.items()} for t, found in topics.items()}

    def hear(self, topic, message, seconds):
        resolver, kind = self.stream.resolver, type_of(message).replace("/", "/msg/")
        if topic not in resolver.types:
            (resolver.discover_command if drives(topic, kind) else resolver.discover)(topic)
            resolver.expect(topic, kind, message)
        self.stream.hear(topic, message, 100, round(seconds * 1e9))

    def present(self, carrier, topic, message, seconds):
        now, age = round(seconds * 1e9), seconds - stamp_of(message) / 1e9
        message = copy.deepcopy(message)
        carrier.carry(message, self.paths[topic], self.stream.lookahead, age, now, holds=True)
        return message


def header(seconds):
    return Header(stamp=Time(nanoseconds=round(seconds * 1e9)).to_msg(), frame_id="odom")


def twist(speed, turn_rate):
    message = Twist()
    message.linear.x, message.angular.z = float(speed), float(turn_rate)
    return message


def simulated(smooth, body, seconds=180, seed=0):
    """Odometry and an IMU at 25 and 50 Hz, and commands at 10 Hz that jump or glide."""
    world, random = demo_world(), np.random.default_rng(seed)
    world.contact = lambda *_: Contact.NONE  # nothing is in its way
    robot, goal, command = Robot(world, Pose(2, 2, 0), seed, body), np.zeros(2), np.zeros(2)
    for tick in range(100 * seconds):
        now = EPOCH + tick / 100
        if tick % 10 == 3:
            goal = random.uniform((0, -1.5), (0.8, 1.5)) if random.random() < 0.07 else goal
            command = (
                command + np.clip(goal - command, (-0.1, -0.3), (0.1, 0.3)) if smooth else goal
            )
            yield now, "/cmd_vel", twist(*command)
        if tick % 2 == 0:
            yield now, "/imu", imu_message(header(now), robot)
        if tick % 4 == 0:
            yield now, "/odom", odometry_message(header(now), robot)
        robot.step(*command, 0.01)


def recorded(folder, topics):
    """A sensor's stamps are moved onto the recorder's clock, by their least delay."""
    paths = list(folder.glob("*.bag")) or [next(folder.rglob("metadata.yaml")).parent]
    with AnyReader(paths, default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
        wanted = [c for c in bag.connections if c.topic in topics]
        found = [(t, c.topic, bag.deserialize(d, c.msgtype)) for c, t, d in bag.messages(wanted)]
    for topic in topics:
        own = [(t, message) for t, name, message in found if name == topic]
        offset = None if drives(topic) else min(t - stamp_of(message) for t, message in own)
        for t, message in own:
            if offset is not None:
                message, t = copy.deepcopy(message), stamp_of(message) + offset
                message.header.stamp.sec, message.header.stamp.nanosec = divmod(t, 10**9)
            yield t / 1e9, "/odom" if type_of(message) == ODOMETRY else topic, message


def logged(folder):
    """Odometry is integrated from a log's measured speed and yaw rate, as a driver would."""
    log = pd.read_csv(next(folder.glob("*.csv")), nrows=6000)
    if "odom_vx" in log:
        speeds, turns = log.odom_vx, np.radians(log.gyro_z_dps)
        commands = zip(log.cmd_speed, log.cmd_steer, strict=True)
    else:
        radius = {"husky": 0.165, "warthog": 0.3}[folder.name]
        speeds, turns = radius * (log.wheel_left + log.wheel_right) / 2, log.gyro_z
        commands = zip(log.cmd_right + log.cmd_left, log.cmd_right - log.cmd_left, strict=True)
    pose, steps = np.zeros(3), np.minimum(np.diff(log.time, prepend=0), 0.1)
    for time, step, speed, turn, command in zip(
        log.time, steps, speeds, turns, commands, strict=True
    ):
        pose = advanced(pose, speed, 0, turn, step)
        message = Odometry(header=header(EPOCH + time))
        message.twist.twist = twist(speed, turn)
        place, facing = message.pose.pose.position, message.pose.pose.orientation
        place.x, place.y = pose[:2].tolist()
        facing.z, facing.w = math.sin(pose[2] / 2), math.cos(pose[2] / 2)
        yield EPOCH + time, "/odom", message
        yield EPOCH + time - 1e-3, "/cmd_vel", twist(*command)


def advanced(pose, forward, left, turn_rate, seconds):
    """Along the arc of a constant twist."""
    turn = turn_rate * seconds
    shift = complex(forward, left) * seconds * np.sinc(turn / math.tau)
    shift *= np.exp(1j * (pose[2] + turn / 2))
    return pose + np.array([shift.real, shift.imag, turn])


def state(message):
    """x, y, yaw, speed and yaw rate."""
    place, q, rates = message.pose.pose.position, message.pose.pose.orientation, message.twist.twist
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
    return place.x, place.y, yaw, rates.linear.x, rates.angular.z


def variances(message):
    return np.array([*message.pose.covariance[[0, 7, 35]], *message.twist.covariance[[0, 35]]])


def errors(events):
    """Of the carried message and of the rival, and the deviations that the first adds."""
    late = [(t + DELAY * (not drives(topic)), topic, message) for t, topic, message in events]
    replay, carrier, rows = Replay(), MotionCarrier(ODOMETRY), []
    for time, topic, message in sorted(late, key=lambda event: event[0]):
        replay.hear(topic, message, time)
        if topic == "/odom":
            carried, was = replay.present(carrier, topic, message, time), state(message)
            held = advanced(np.array(was[:3]), was[3], message.twist.twist.linear.y, was[4], DELAY)
            added = np.sqrt(variances(carried) - variances(message))
            rows.append((time, was, state(carried), (*held, *was[3:]), added))
    times, truth, ours, rival, added = map(np.array, zip(*rows, strict=True))
    truth[:, 2] = np.unwrap(truth[:, 2])
    truth = np.array([np.interp(times + DELAY, times, column) for column in truth.T]).T
    following = times[np.searchsorted(times, times + DELAY - 1e-4).clip(max=len(times) - 1)]
    scored = (abs(following - times - DELAY) < 0.3) & (times + DELAY <= times[-1])
    scored[: len(times) // 5] = False
    missed = np.array([ours - truth, rival - truth])[:, scored]
    missed[..., 2] = (missed[..., 2] + math.pi) % math.tau - math.pi
    return *missed, added[scored]


def report(name, events):
    ours, rival, added = errors(events)
    both = [np.column_stack([np.hypot(*e[:, :2].T), abs(e[:, 2:])]) for e in (ours, rival)]
    rms, mean = ([(e**p).mean(axis=0) ** (1 / p) for e in both] for p in (2, 1))
    moving = abs(rival) > 1e-9
    held = ((abs(ours) <= 1.645 * added) & moving).sum(axis=0) / moving.sum(axis=0)
    print(
        f"| {name} | {1000 * rms[0][0]:.1f} "
        + "".join(
            f"| {r:.2f} ({m:.2f}) " for r, m in zip(rms[0] / rms[1], mean[0] / mean[1], strict=True)
        )
        + f"| {held[:2].mean():.0%}, {held[2]:.0%}, {held[3:].mean():.0%} |",
        flush=True,
    )


def main():
    print("Error over the rival's: root mean square (mean absolute).\n")
    print("| odometry | mm | position | heading | speed | yaw rate | 90% intervals hold |")
    print("|---|---|---|---|---|---|---|")
    report("simulator, commands that jump", simulated(False, Body()))
    report("simulator, commands that glide", simulated(True, Body(motor_lag=0.2), seed=1))
    for data in map(Path, sys.argv[1:]):
        for name, topics in BAGS.items():
            report(name, recorded(data / "recordings" / name, topics))
        for name in "husky", "warthog", "f1tenth":
            report(f"commanded/{name}", logged(data / "commanded" / name))


if __name__ == "__main__":
    main()
