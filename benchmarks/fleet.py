"""How `evaluate --each` scales: time with one worker and two, and memory as the fleet grows.

python benchmarks/fleet.py [--recordings 40] [--seconds 600] [--only time|memory]

It needs two idle cores. Every time is that of the whole command, the cluster's start included.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

RATE, SIGNALS = 100, 12
EVALUATE = [sys.executable, "-m", "gvf_nexting", "evaluate", "--json"]


def write_logs(folder, count, seconds):
    times = np.arange(seconds * RATE) / RATE
    header = ",".join(["time_s", *(f"s{i}" for i in range(SIGNALS))])
    paths = [folder / f"{seconds}s-{seed}.csv" for seed in range(count)]
    for seed, path in enumerate(paths):
        random = np.random.default_rng(seed)
        rows = np.sin(times[:, None] * random.uniform(0.5, 9, SIGNALS))
        rows += random.normal(0, 0.05, rows.shape)
        np.savetxt(path, np.column_stack([times, rows]), "%.4f", ",", header=header, comments="")
    return paths


def timed(*words):
    start = time.perf_counter()
    output = subprocess.run([*EVALUATE, *words], stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, json.loads(output)


def compare_times(logs):
    timed(logs[0])  # compiles the kernels
    seconds, alone = zip(*(timed(log) for log in logs), strict=True)
    print(f"{len(logs)} single runs, in turn: {sum(seconds):.1f} s")
    times = []
    for workers in "12":
        elapsed, fleet = timed(*logs, "--each", "--fresh", "--workers", workers)
        found = {row["recording"]: row["summary"] for row in fleet["recordings"]}
        assert tuple(found[str(log)] for log in logs) == alone
        times.append(elapsed)
        print(f"--workers {workers}: {elapsed:.1f} s, with the same results")
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")


def peak_memory(logs, report):
    """In MB: of the command with its scheduler, and of its largest worker."""
    command = [*EVALUATE, *logs, "--each", "--fresh", "--workers", "2", "--report", report]
    own = worker = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                own = max(own, run.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in run.children())])
            time.sleep(0.05)
    assert run.returncode == 0
    return own / 1e6, worker / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=40)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--only", choices=("time", "memory"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"], folder = name, Path(name)
        if args.only != "memory":
            compare_times(write_logs(folder, args.recordings, args.seconds))
        if args.only != "time":
            logs = write_logs(folder, 200, 20)
            timed(logs[0], "--report", folder / "one.html")
            for count in 20, 200:
                own, worker = peak_memory(logs[:count], folder / "fleet.html")
                print(f"{count} recordings: the command {own:.0f} MB, a worker {worker:.0f} MB")


if __name__ == "__main__":
    main()
