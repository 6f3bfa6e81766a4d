"""Whether the planner node keeps up with the simulator node at three times real time.

    python benchmarks/control_loop.py MAP.yaml [MAP.yaml ...]

A new goal anywhere on the map every 2 s keeps it planning, and its travel-time grid is subscribed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist
from live import cpu_seconds, private_bench, resident_megabytes
from nav_msgs.msg import OccupancyGrid
from scipy import ndimage

from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE
from gvf_nexting.ros.navigation_messages import LATCHED

FACTOR, CONTROL_RATE, GOALS, SECONDS_PER_GOAL = 3, 20, 8, 2.0


def command(node):
    start = f"from gvf_nexting.ros.executables import {node}; raise SystemExit({node}())"
    return [sys.executable, "-c", start]


def places(floor):
    """Seeded points with room for the robot, all in the largest connected area."""
    roomy = ndimage.distance_transform_edt(floor.cells == FREE) * floor.resolution > 0.4
    labels, _ = ndimage.label(roomy)
    cells = np.argwhere(labels == np.bincount(labels[roomy]).argmax())
    return floor.centre_of(*np.random.default_rng(0).choice(cells, GOALS + 1).T).tolist()


def pause(bench, seconds):
    end = time.monotonic() + seconds
    bench.wait_for(lambda: time.monotonic() > end)


def start_planner(bench, folder, cache):
    """The process, and the seconds until its first status."""
    statuses, began = [], time.monotonic()
    bench.node.create_subscription(DiagnosticStatus, "/r/planner/status", statuses.append, LATCHED)
    environment = {"ROS_HOME": folder, "NUMBA_CACHE_DIR": cache}
    planner = bench.start(command("planner_node"), "/r", environment, use_sim_time=True)
    bench.wait_for(lambda: statuses)
    return planner, time.monotonic() - began


def measure(path, cache):
    floor = read_map(path)
    start, *goals = places(floor)
    with tempfile.TemporaryDirectory() as folder, private_bench() as bench:
        node, heard, grids = bench.node, [], []
        node.create_subscription(
            Twist, "/r/cmd_vel", lambda _: heard.append(time.monotonic()), 100, raw=True
        )
        node.create_subscription(
            OccupancyGrid, "/r/planner/travel_time", grids.append, LATCHED, raw=True
        )
        publisher = node.create_publisher(PoseStamped, "/r/goal_pose", 1)
        planner, ready = start_planner(bench, folder, cache)
        robot = {"map_file": path, "start": [*start, 0.0], "real_time_factor": FACTOR}
        bench.start(command("sim_node"), "/r", use_sim_time=True, **robot)

        def send(place):
            goal = PoseStamped()
            goal.pose.position.x, goal.pose.position.y = place
            publisher.publish(goal)

        bench.wait_for(lambda: node.count_publishers("/r/odom"))
        pause(bench, 2.0)
        send(goals[-1])
        bench.wait_for(lambda: grids)
        heard.clear()
        began, used = time.monotonic(), cpu_seconds(planner)
        for place in goals:
            send(place)
            pause(bench, SECONDS_PER_GOAL)
        seconds, gaps = time.monotonic() - began, np.diff(heard) * 1000
        height, width = floor.shape
        return ready, (
            f"| {path.parent.name} | {width} x {height} "
            f"| {min(len(heard) / (seconds * FACTOR * CONTROL_RATE), 1):.1%} "
            f"| {np.percentile(gaps, 99):.0f} ms | {gaps.max():.0f} ms "
            f"| {(cpu_seconds(planner) - used) / seconds:.0%} "
            f"| {resident_megabytes(planner):.0f} MB |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+", type=Path)
    maps = parser.parse_args().maps
    with tempfile.TemporaryDirectory() as cache:
        with private_bench() as bench:
            _, cold = start_planner(bench, cache, cache)
        warm, rows = zip(*(measure(path.resolve(), cache) for path in maps), strict=True)
    print("| map | cells | commands sent | gap, p99 | longest gap | CPU | memory |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")
    print(f"\nReady in {cold:.1f} s with nothing compiled, and in {min(warm):.1f} s after that.")


if __name__ == "__main__":
    main()
