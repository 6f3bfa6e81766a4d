"""Replay's speed and memory, beside what rosbags needs just to deserialise the same messages.

python benchmarks/replay.py [--megabytes 60] [--no-memory]
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from gvf_nexting.recordings.opening import open_recording
from gvf_nexting.stream.replay import RowStream

DISTINCT = 997  # messages per topic, which then repeat
COMMAND = [sys.executable, "-m", "gvf_nexting"]
# Each topic's type, and the ticks of 200 Hz between its messages.
ROBOT = {
    "/imu": ("sensor_msgs/msg/Imu", 1),
    "/odom": ("nav_msgs/msg/Odometry", 4),
    "/scan": ("sensor_msgs/msg/LaserScan", 20),
}
IMU = {"/imu": ROBOT["/imu"]}


def make_message(store, name, noise):
    """Every number wanders on its own, so that the learner has no constant to skip."""

    def value(field, kind, detail):
        if kind == Nodetype.NAME:
            return make_message(store, detail, noise)
        if kind == Nodetype.BASE:
            fixed = {"angle_increment": math.tau / 360, "range_min": 0.1, "range_max": 9.0}
            if detail[0].startswith("float"):
                return fixed.get(field, next(noise))
            return "base_link" if detail[0] == "string" else 0
        length = detail[1] or 360 * (field == "ranges")
        return (4 + next(noise) + np.sin(np.arange(length))).astype(detail[0][1][0])

    return store.types[name](*(value(field, *kind) for field, kind in store.fielddefs[name][1]))


def write_bag(path, kind, topics, megabytes):
    if kind == "ROS 1":
        path = path.with_suffix(".bag")
        store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "MCAP" else "SQLITE3"]
        store = get_typestore(Stores.ROS2_JAZZY)
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    serialize = store.serialize_ros1 if kind == "ROS 1" else store.serialize_cdr
    random = np.random.default_rng(0)
    waves = np.sin(np.arange(DISTINCT)[:, None] * random.uniform(0.01, 0.3, 32))
    waves += random.normal(0, 0.05, waves.shape)
    with writer:
        sources = [
            (
                writer.add_connection(topic, name, typestore=store),
                every,
                [bytes(serialize(make_message(store, name, iter(row)), name)) for row in waves],
            )
            for topic, (name, every) in topics.items()
        ]
        size = tick = 0
        while size < megabytes * 1e6:
            for connection, every, messages in sources:
                if tick % every == 0:
                    data = messages[tick // every % DISTINCT]
                    writer.write(connection, 1_700_000_000 * 10**9 + tick * 5_000_000, data)
                    size += len(data) + 45
            tick += 1
    return path


def deserialise(path):
    with AnyReader([path]) as reader:
        return sum(
            reader.deserialize(data, connection.msgtype) is not None
            for connection, _, data in reader.messages()
        )


def read_rows(path):
    with open_recording(path) as recording:
        return sum(len(chunk.rows) for chunk in RowStream(recording))


def timed(function, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def run(command):
    subprocess.run(command, check=True, capture_output=True)


def peak_megabytes(path):
    """Read from /proc, because a child's rusage starts at the size of its parent."""
    script = (
        "import sys; from gvf_nexting.cli.main import main; assert not main(sys.argv[1:]); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, "-c", script, "evaluate", path, "--json"]
    return int(subprocess.check_output(command).split()[-1]) / 1024


def print_start_up(folder):
    bag = write_bag(folder / "small", "MCAP", ROBOT, 1)
    run([*COMMAND, "evaluate", bag, "--json"])  # fills Numba's cache
    commands = {
        "`import numba, rosbags.highlevel`": [
            sys.executable,
            "-c",
            "import numba, rosbags.highlevel",
        ],
        "`gvf-nexting --help`": [*COMMAND, "--help"],
        "`inspect`, 1 MB bag": [*COMMAND, "inspect", bag],
        "`evaluate`, 1 MB bag": [*COMMAND, "evaluate", bag],
    }
    seconds = [timed(run, command, repeats=3)[0] for command in commands.values()]
    print("| warm start | seconds | times the import |\n|---|--:|--:|")
    for label, taken in zip(commands, seconds, strict=True):
        print(f"| {label} | {taken:.2f} | {taken / seconds[0]:.2f} |")


def print_speed(folder, megabytes):
    print("\n| bag | messages | rosbags, s | to rows, s | ratio | `evaluate`, s | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    cases = [(kind, "robot", ROBOT) for kind in ("MCAP", "db3", "ROS 1")] + [("MCAP", "IMU", IMU)]
    for kind, label, topics in cases:
        bag = write_bag(folder / f"{kind} {label}", kind, topics, megabytes)
        baseline, count = timed(deserialise, bag)
        rows, _ = timed(read_rows, bag, repeats=2)
        whole, _ = timed(run, [*COMMAND, "evaluate", bag, "--json"])
        print(
            f"| {kind}, {label} | {count:,} | {baseline:.2f} | {rows:.2f} | {rows / baseline:.2f} "
            f"| {whole:.2f} | {whole / baseline:.2f} |",
            flush=True,
        )


def print_memory(folder):
    print("\n| peak memory of `evaluate`, MB | 100 MB bag | 1,000 MB bag |\n|---|--:|--:|")
    for kind in "MCAP", "ROS 1":
        bags = (write_bag(folder / f"{kind} {size}", kind, ROBOT, size) for size in (100, 1000))
        peaks = " | ".join(f"{peak_megabytes(bag):.0f}" for bag in bags)
        print(f"| {kind}, robot | {peaks} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=60, help="of each timed bag")
    parser.add_argument("--no-memory", action="store_true", help="skip the 1 GB bags")
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        print_start_up(Path(name))
        print_speed(Path(name), args.megabytes)
        if not args.no_memory:
            print_memory(Path(name))


if __name__ == "__main__":
    main()
