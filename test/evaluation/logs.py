"""Small recordings for the tests of `evaluate`."""

import csv
import json

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from gvf_nexting.cli.main import main

RATE = 50.0
START = 1_700_000_000
TYPES = get_typestore(Stores.ROS2_JAZZY)


def waves(steps, seed=0):
    """A noisy wave, pure noise and a constant."""
    noise = np.random.default_rng(seed).normal(size=(2, steps))
    return np.column_stack(
        [np.sin(np.arange(steps) / 9) + 0.02 * noise[0], noise[1], np.ones(steps)]
    )


def commanded(steps):
    """A speed that follows a command, pure noise, and that command, which changes in steps."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(steps, 3)) * [0.01, 1, 1]
    rows[:, 2] = np.repeat(rows[:, 2], 20)[:steps]
    for t in range(1, steps):
        rows[t, 0] += 0.9 * rows[t - 1, 0] + 0.1 * rows[t - 1, 2]
    return rows


def write_log(path, rows, names=("wave", "noise", "still"), times=None):
    times = np.arange(len(rows)) / RATE if times is None else times
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["time_s", *names])
        table.writerows([time, *row] for time, row in zip(times, rows.tolist(), strict=True))
    return path


def write_bag(path, rows):
    """The first column on /speed, and the second on /cmd_vel."""
    kind = "geometry_msgs/msg/Twist"
    twist, vector = TYPES.types[kind], TYPES.types["geometry_msgs/msg/Vector3"]
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        topics = [bag.add_connection(t, kind, typestore=TYPES) for t in ("/speed", "/cmd_vel")]
        for step, row in enumerate(rows):
            for topic, value in zip(topics, row, strict=False):
                message = twist(vector(value, 0.0, 0.0), vector(0.0, 0.0, 0.0))
                stamp = START * 10**9 + step * 20_000_000
                bag.write(topic, stamp, TYPES.serialize_cdr(message, kind))
    return path


def evaluate(capsys, *words):
    status = main(["evaluate", *map(str, words), "--json"])
    output = capsys.readouterr()
    assert status == 0, output.err
    return json.loads(output.out)


def refusal(capsys, *words):
    assert main(["evaluate", *map(str, words)]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    return output.err


def score(summary, signal, horizon):
    return next(s for s in summary["scores"] if (s["signal"], s["horizon"]) == (signal, horizon))
