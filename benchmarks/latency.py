"""The nexting node's latency beside an empty relay, and its cost on a TurtleBot-sized robot.

python benchmarks/latency.py             # this computer
python benchmarks/latency.py --generic   # no AVX, and the nodes on one core
"""

import argparse
import os
import sys
import tempfile
import time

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
rclpy.spin(node)
"""  # noqa: E501
TURTLEBOT = {
    "imu": (live.imu, 200),
    "odom": (live.odometry, 30),
    "joint_states": (live.joints, 30),
    "scan": (live.scan, 5),
    "battery_state": (live.battery, 1),
}
ROUNDS, ROUND_SECONDS = 10, 0.7


def start_up(bench: live.Bench, prefix: list[str], environment: dict[str, str]) -> None:
    sensors = [live.Sensor(bench.node, f"/turtlebot/{t}", *how) for t, how in TURTLEBOT.items()]
    answers = live.Answers(bench.node, "/turtlebot/nexting/forecast/h500ms", JointState, 0.5)
    print("| start | to first forecast (s) | CPU (% of a core) | memory (MB) |\n|---|---|---|---|")
    for start in "cold", "warm":
        answers.microseconds.clear()
        began = time.monotonic()
        node = bench.start([*prefix, *live.NEXTING_NODE], "/turtlebot", environment)
        while not answers.microseconds and node.poll() is None:
            bench.play(sensors, 0.02)
        ready = time.monotonic() - began
        bench.play(sensors, 4)  # it measures the rate
        before = live.cpu_seconds(node)
        bench.play(sensors, 5)
        cpu = 100 * (live.cpu_seconds(node) - before) / 5
        print(f"| {start} | {ready:.1f} | {cpu:.1f} | {live.resident_megabytes(node):.0f} |")
        live.stop(node)
        bench.drain(0.3)


def latency(bench: live.Bench, prefix: list[str], environment: dict[str, str]) -> None:
    bench.start([*prefix, sys.executable, "-c", RELAY], "/relay")
    rivals = {"empty relay": ("/relay", live.Answers(bench.node, "/relay/out", Imu))}
    for name, namespace in ("nexting", "/one"), ("nexting, all 7 topics read", "/all"):
        command = [*prefix, *live.NEXTING_NODE]
        bench.start(command, namespace, environment, trigger="imu", rate=1000)
        topic = f"{namespace}/nexting/forecast/h100ms"
        rivals[name] = namespace, live.Answers(bench.node, topic, JointState, 0.1)
    others = ["surprise", "forecast/h500ms", "forecast/h1000ms"]
    others += [f"expected_error/h{ms}ms" for ms in (100, 500, 1000)]
    for topic in others:
        bench.node.create_subscription(JointState, f"/all/nexting/{topic}", len, 1, raw=True)

    sensors = {
        name: live.Sensor(bench.node, f"{namespace}/imu", live.imu, 1000)
        for name, (namespace, _) in rivals.items()
    }
    for name, (_, answers) in rivals.items():
        bench.wait_for(sensors[name].publisher.get_subscription_count)
        bench.play([sensors[name]], 3.5)  # past the node's tape of first messages
        bench.drain()
        answers.microseconds.clear()
    sent = dict.fromkeys(rivals, 0)
    for _ in range(ROUNDS):  # in turns, so that all meet the same noise
        for name, sensor in sensors.items():
            sent[name] += bench.play([sensor], ROUND_SECONDS)
            bench.drain()

    print("| 1 kHz IMU | median (µs) | p99 (µs) | median / relay | p99 / relay | answered |")
    print("|---|---|---|---|---|---|")
    relay = np.percentile(rivals["empty relay"][1].microseconds, [50, 99])
    for name, (_, answers) in rivals.items():
        median, p99 = np.percentile(answers.microseconds, [50, 99])
        print(
            f"| {name} | {median:.0f} | {p99:.0f} | {median / relay[0]:.2f} | "
            f"{p99 / relay[1]:.2f} | {len(answers.microseconds) / sent[name]:.2%} |"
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
