"""What the latency benchmark and the soak share: real node processes, and sensors to feed them."""

import contextlib
import math
import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import BatteryState, Imu, JointState, LaserScan

from gvf_nexting.ros.isolation import private_domain
from gvf_nexting.ros.runtime import fastest_executor

NEXTING_NODE = [
    sys.executable,
    "-c",
    "from gvf_nexting.ros.executables import nexting_node; raise SystemExit(nexting_node())",
]
_STAMP = struct.Struct("=iI")
_LOOP_SECONDS = 5.0
_random = np.random.default_rng(0)


def _wave(t: float, hertz: float, noise: float = 0.02) -> float:
    return math.sin(math.tau * hertz * t) + noise * _random.standard_normal()


def imu(t: float) -> Imu:
    message = Imu()
    for part, hertz in (message.angular_velocity, 1.0), (message.linear_acceleration, 2.2):
        part.x, part.y, part.z = (_wave(t, hertz * k) for k in (1, 2, 3))
    turn = _wave(t, 0.2, 0.001)
    message.orientation.z, message.orientation.w = math.sin(turn), math.cos(turn)
    return message


def odometry(t: float) -> Odometry:
    message = Odometry()
    message.twist.twist.linear.x, message.twist.twist.angular.z = _wave(t, 0.4), _wave(t, 0.6)
    message.pose.pose.position.x, message.pose.pose.position.y = _wave(t, 0.2), _wave(t + 1, 0.2)
    return message


def command(t: float) -> TwistStamped:
    message = TwistStamped()
    message.twist.linear.x, message.twist.angular.z = _wave(t, 0.4, 0), _wave(t, 1.0, 0)
    return message


def joints(t: float) -> JointState:
    position, velocity = ([_wave(t + k, 0.4), _wave(t + k, 0.6)] for k in (0, 1))
    return JointState(name=["left", "right"], position=position, velocity=velocity)


def scan(t: float) -> LaserScan:
    ranges = 2 + np.sin(np.linspace(0, math.tau, 360) + _wave(t, 0.2))
    return LaserScan(angle_increment=math.tau / 360, range_max=3.5, ranges=ranges.tolist())


def battery(t: float) -> BatteryState:
    return BatteryState(voltage=12 + 0.1 * _wave(t, 0.2), percentage=0.8)


class Sensor:
    """Loops over messages that were serialised beforehand, so that sending costs little."""

    def __init__(self, node: Node, topic: str, make: Callable[[float], Any], rate: float) -> None:
        self.rate = rate
        self.publisher = node.create_publisher(type(make(0)), topic, qos_profile_sensor_data)
        times = np.arange(round(_LOOP_SECONDS * rate)) / rate
        self._messages = [bytearray(serialize_message(make(t))) for t in times.tolist()]
        self._sent = 0

    def send(self) -> int:
        """Publish the next message, and return its stamp."""
        message = self._messages[self._sent % len(self._messages)]
        self._sent += 1
        now = time.time_ns()
        _STAMP.pack_into(message, 4, *divmod(now, 10**9))
        self.publisher.handle.publish_raw(bytes(message))
        return now


class Answers:
    """Times each answer from the stamp of the message that caused it."""

    def __init__(self, node: Node, topic: str, kind: Any, horizon: float = 0.0) -> None:
        self.microseconds: list[float] = []
        self._horizon = round(horizon * 1e9)
        node.create_subscription(kind, topic, self._receive, 1000, raw=True)

    def _receive(self, data: bytes) -> None:
        now = time.time_ns()
        seconds, nanoseconds = _STAMP.unpack_from(data, 4)
        self.microseconds.append((now - (seconds * 10**9 + nanoseconds - self._horizon)) / 1000)


class Bench:
    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._processes: list[subprocess.Popen[bytes]] = []
        self.node = rclpy.create_node("bench")
        self.executor = fastest_executor()
        self.executor.add_node(self.node)
        cleanup.callback(self.node.destroy_node)
        cleanup.callback(self.executor.shutdown)

    def start(
        self,
        command: list[str],
        namespace: str,
        environment: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> subprocess.Popen[bytes]:
        arguments = ["--ros-args", "-r", f"__ns:={namespace}", "--log-level", "error"]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={value}"]
        process = subprocess.Popen(
            [*command, *arguments], env={**os.environ, **(environment or {})}
        )
        self._cleanup.callback(stop, process)
        self._processes.append(process)
        return process

    def is_learning(self, namespace: str) -> bool:
        """Whether the nexting node there has its kernels, and no longer echoes."""
        return self.node.count_publishers(f"{namespace}/nexting/alarms") > 0

    def wait_for(self, condition: Callable[[], object], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline or any(process.poll() for process in self._processes):
                raise RuntimeError("a node failed")
            self.executor.spin_once(timeout_sec=0.01)

    def play(self, sensors: list[Sensor], seconds: float) -> int:
        """Publish each sensor at its rate. Returns how many messages the first one sent."""
        now = time.monotonic()
        end, due, sent = now + seconds, [now] * len(sensors), 0
        while (now := time.monotonic()) < end:
            for index, sensor in enumerate(sensors):
                if now >= due[index]:
                    sensor.send()
                    sent += index == 0
                    due[index] = max(due[index] + 1 / sensor.rate, now - 0.002)  # no long bursts
            self.executor.spin_once(timeout_sec=max(min(due) - time.monotonic(), 1e-6))
        return sent

    def drain(self, answers: Answers) -> None:
        """Wait until no more answers come."""
        count = -1
        while count < len(answers.microseconds):
            count, end = len(answers.microseconds), time.monotonic() + 0.1
            self.wait_for(lambda end=end: time.monotonic() > end)


@contextlib.contextmanager
def private_bench() -> Iterator[Bench]:
    with private_domain() as environment, contextlib.ExitStack() as cleanup:
        os.environ.clear()
        os.environ.update(environment)
        rclpy.init()
        cleanup.callback(rclpy.try_shutdown)
        yield Bench(cleanup)


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    process.wait()


def cpu_seconds(process: subprocess.Popen[bytes], of_children: bool = False) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[13:15] if of_children else fields[11:13])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(process: subprocess.Popen[bytes]) -> float:
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def own_megabytes(process: subprocess.Popen[bytes]) -> float:
    """The resident memory that no file backs, and so the kernel cannot take back."""
    resident, shared = map(int, Path(f"/proc/{process.pid}/statm").read_text().split()[1:3])
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6
