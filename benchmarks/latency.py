"""The nexting node's latency beside an empty relay, and its cost on a TurtleBot-sized robot.

python benchmarks/latency.py             # this computer
python benchmarks/latency.py --generic   # no AVX, and the nodes on one core
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import live
import numpy as np
from sensor_msgs.msg import Imu, JointState

RELAY = """
import rclpy, signal
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu

rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
signal.signal(signal.SIGTERM, lambda *_: exit())
node = rclpy.create_node("relay")
node.create_subscription(Imu, "imu", node.create_publisher(Imu, "out", 200).publish, qos_profile_sensor_data)
node.create_timer(1.0, lambda: None)  # lets Python see the signal
try:
    rclpy.spin(node)
finally:  # or DDS would look for it during the next starts
    node.destroy_node()
    rclpy.shutdown()
"""  # noqa: E501
TURTLEBOT = {
    "imu": (live.imu, 200),
    "odom": (live.odometry, 30),
    "joint_states": (live.joints, 30),
    "scan": (live.scan, 5),
    "battery_state": (live.battery, 1),
}
ROUNDS, ROUND_SECONDS = 10, 0.5
STARTS = 3  # to be compared by their quickest, as DDS sometimes takes seconds to find a node


@dataclass
class Rival:
    process: subprocess.Popen[bytes]
    sensor: live.Sensor
    answers: live.Answers
    commands: live.Sensor
    sent: int = 0
    cpu: float = 0.0

    def play(self, bench: live.Bench, seconds: float) -> None:
        self.cpu -= live.cpu_seconds(self.process)
        self.sent += bench.play([self.sensor, self.commands], seconds)
        bench.drain(self.answers)
        self.cpu += live.cpu_seconds(self.process)


def start_up(bench: live.Bench, prefix: list[str], environment: dict[str, str]) -> None:
    sensors = [live.Sensor(bench.node, f"/turtlebot/{t}", *how) for t, how in TURTLEBOT.items()]
    forecasts = live.Answers(bench.node, "/turtlebot/nexting/forecast/h500ms", JointState, 0.5)
    relayed = live.Answers(bench.node, "/turtlebot/out", Imu)
    six = {"signals": "[imu.angular_velocity, imu.linear_acceleration]"}
    starts = [
        *[("empty relay", [sys.executable, "-c", RELAY], relayed, {})] * STARTS,
        *[("cold, stopped after 3 s", live.NEXTING_NODE, forecasts, {})] * STARTS,
        ("cold", live.NEXTING_NODE, forecasts, {}),
        ("warm", live.NEXTING_NODE, forecasts, {}),
        ("warm, six signals", live.NEXTING_NODE, forecasts, six),
    ]
    print(
        "| start | first answer (s) | over the relay's | learning (s) | compiling (CPU s) ", end=""
    )
    print("| CPU (% of a core) | memory (MB) | own (MB) | exit (s) |\n" + "|---" * 9 + "|")
    firsts = []
    for name, command, answers, parameters in starts:
        answers.microseconds.clear()
        began = time.monotonic()
        node = bench.start([*prefix, *command], "/turtlebot", environment, **parameters)
        while not answers.microseconds and node.poll() is None:
            bench.play(sensors, 0.01)
        firsts.append(time.monotonic() - began)
        learns = answers is forecasts and "stopped" not in name
        while learns and not bench.is_learning("/turtlebot") and node.poll() is None:
            bench.play(sensors, 0.05)
        learning = f"{time.monotonic() - began:.1f}" if learns else ""
        bench.play(sensors, 3 * learns)  # it measures the rate
        before = live.cpu_seconds(node)
        bench.play(sensors, 3)
        cpu, memory = 100 * (live.cpu_seconds(node) - before) / 3, live.resident_megabytes(node)
        compiling = live.cpu_seconds(node, of_children=True)
        own, began = live.own_megabytes(node), time.monotonic()
        live.stop(node)
        print(
            f"| {name} | {firsts[-1]:.2f} | {firsts[-1] / min(firsts[:STARTS]):.1f} "
            f"| {learning} | {compiling:.1f} | {cpu:.1f} | {memory:.0f} | {own:.0f} "
            f"| {time.monotonic() - began:.2f} |"
        )
        bench.drain(answers)
        bench.wait_for(lambda: not bench.is_learning("/turtlebot"))


def latency(bench: live.Bench, prefix: list[str], environment: dict[str, str]) -> None:
    def rival(namespace: str, command: list[str], answers: live.Answers, **parameters: object):
        process = bench.start([*prefix, *command], namespace, environment, **parameters)
        imu = live.Sensor(bench.node, f"{namespace}/imu", live.imu, 1000)
        commands = live.Sensor(bench.node, f"{namespace}/cmd_vel", live.command, 20)
        return Rival(process, imu, answers, commands)

    def nexting(namespace: str) -> Rival:
        answers = live.Answers(bench.node, f"{namespace}/nexting/forecast/h100ms", JointState, 0.1)
        return rival(namespace, live.NEXTING_NODE, answers, trigger="imu", rate=1000)

    relayed = live.Answers(bench.node, "/relay/out", Imu)
    rivals = {
        "empty relay": rival("/relay", [sys.executable, "-c", RELAY], relayed),
        "nexting, one topic read": nexting("/one"),
        "nexting, all seven read": nexting("/all"),
    }
    others = ["surprise", "forecast/h500ms", "forecast/h1000ms"]
    for topic in others + [f"expected_error/h{ms}ms" for ms in (100, 500, 1000)]:
        bench.node.create_subscription(JointState, f"/all/nexting/{topic}", len, 1000, raw=True)

    bench.wait_for(lambda: bench.is_learning("/one") and bench.is_learning("/all"))
    for each in rivals.values():
        bench.wait_for(each.sensor.publisher.get_subscription_count)
        each.play(bench, 3.5)  # past the node's history of first messages
        each.answers.microseconds.clear()
        each.sent, each.cpu = 0, 0.0
    for _ in range(ROUNDS):  # in turns, so that all meet the same noise
        for each in rivals.values():
            each.play(bench, ROUND_SECONDS)

    print("| 1 kHz IMU | median (µs) | p99 (µs) | over the relay's | CPU (µs each) | answered |")
    print("|---|---|---|---|---|---|")
    relay = np.percentile(relayed.microseconds, [50, 99])
    for name, each in rivals.items():
        median, p99 = np.percentile(each.answers.microseconds, [50, 99])
        answered = len(each.answers.microseconds)
        print(
            f"| {name} | {median:.0f} | {p99:.0f} | {median / relay[0]:.2f}, {p99 / relay[1]:.2f} "
            f"| {1e6 * each.cpu / answered:.0f} | {answered / each.sent:.2%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generic", action="store_true", help="stand in for an onboard computer")
    parser.add_argument("--warm", action="store_true", help="latency only, from Numba's own cache")
    arguments = parser.parse_args()
    prefix, environment = [], {}
    if arguments.generic:
        prefix = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    with tempfile.TemporaryDirectory() as cache, live.private_bench() as bench:
        if not arguments.warm:
            environment["NUMBA_CACHE_DIR"] = cache
            start_up(bench, prefix, environment)
            print()
        latency(bench, prefix, environment)


if __name__ == "__main__":
    main()
