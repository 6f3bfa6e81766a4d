"""Half an hour at 1 kHz, with sensors dropping in and out and a checkpoint every minute.

python benchmarks/soak.py [--minutes 30]
"""

import argparse
import random
import tempfile

import live
import numpy as np
from sensor_msgs.msg import JointState

ROWS = 10
SPELL_SECONDS = 3.0  # after each, some sensors stop or start
OTHERS = {"odom": (live.odometry, 30), "joint_states": (live.joints, 30), "scan": (live.scan, 5)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    row_minutes = parser.parse_args().minutes / ROWS
    spells = max(1, round(60 * row_minutes / SPELL_SECONDS))
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, live.private_bench() as bench:
        imu = live.Sensor(bench.node, "/soak/imu", live.imu, 1000)
        others = [live.Sensor(bench.node, f"/soak/{topic}", *how) for topic, how in OTHERS.items()]
        answers = live.Answers(bench.node, "/soak/nexting/forecast/h100ms", JointState, 0.1)
        checkpoint = f"{folder}/soak.npz"
        node = bench.start(
            live.NEXTING_NODE, "/soak", trigger="imu", rate=1000, checkpoint=checkpoint
        )
        bench.wait_for(lambda: all(s.publisher.get_subscription_count() for s in (imu, *others)))
        bench.wait_for(lambda: bench.is_learning("/soak"))
        bench.play([imu, *others], 5)
        bench.drain(answers)

        print("| minute | memory (MB) | CPU (µs per step) | median (µs) | p99 (µs) | answered |")
        print("|---|---|---|---|---|---|")
        for row in range(1, ROWS + 1):
            answers.microseconds.clear()
            sent, cpu = 0, live.cpu_seconds(node)
            for _ in range(spells):
                awake = [sensor for sensor in others if chance.random() < 0.7]
                if chance.random() < 0.05:  # the IMU drops out too
                    bench.play(others, SPELL_SECONDS / 2)
                sent += bench.play([imu, *awake], SPELL_SECONDS)
            bench.drain(answers)
            median, p99 = np.percentile(answers.microseconds, [50, 99])
            print(
                f"| {row * row_minutes:g} | {live.resident_megabytes(node):.1f} | "
                f"{1e6 * (live.cpu_seconds(node) - cpu) / sent:.0f} | {median:.0f} | {p99:.0f} | "
                f"{len(answers.microseconds) / sent:.2%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
