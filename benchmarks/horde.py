"""Horde's speed beside plain Numba, NumPy and the installable peers, and its capacity at 100 Hz.

    python benchmarks/horde.py [--peers PYTHON]

PYTHON is an interpreter (3.13 or later) that has swifttd==0.2.0 and alberta-framework.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from horde_rivals import numpy_blas, plain_loop, shared_loop, transposed_loop

from gvf_nexting import DiscountBasis, Horde

RIVALS = {
    "plain Numba": plain_loop,
    "transposed Numba": transposed_loop,
    "Numba, shared traces": shared_loop,
    "NumPy": numpy_blas,
}
PERIOD = 0.01  # 100 Hz
EPOCHS = 240  # steps: whole epochs of the sparse journal, so that its settling is counted


@dataclass
class Case:
    x: np.ndarray
    active: np.ndarray | None
    cumulants: np.ndarray
    discounts: np.ndarray
    trace_decay: float
    step_size: float

    @property
    def shape(self):
        return self.cumulants.shape[1], self.discounts.size

    def horde(self, **options):
        arguments = self.x.shape[1], self.shape[0], self.discounts, self.trace_decay, self.step_size
        return Horde(*arguments, **options)


def make_case(steps, n_features, n_cumulants, discounts, trace_decay=0.9, n_active=0, turnover=0.1):
    """Gaussian features, or binary ones of which `turnover` move to random places each step."""
    rng = np.random.default_rng(0)
    cumulants = 1 + rng.standard_normal((steps, n_cumulants), np.float32)
    if n_active:
        order, active = rng.permutation(n_features), np.empty((steps, n_active), np.int64)
        for t in range(steps):
            count = round(turnover * n_active)
            off = rng.choice(n_active, count, replace=False)
            on = n_active + rng.choice(n_features - n_active, count, replace=False)
            order[off], order[on] = order[on], order[off]
            active[t] = order[:n_active]
        x = np.zeros((steps, n_features), np.float32)
        np.put_along_axis(x, active, 1, axis=1)
    else:
        x, active = rng.standard_normal((steps, n_features), np.float32), None
    step_size = 0.1 / (n_active or n_features)
    return Case(x, active, cumulants, np.float32(discounts), trace_decay, step_size)


def spread(count):
    return np.linspace(0, 0.95, count)


def horde_run(case, **options):
    horde = case.horde(**options)
    run, x = (horde.run, case.x) if case.active is None else (horde.run_sparse, case.active)
    return lambda steps: run(x[:steps], case.cumulants[:steps])


def horde_steps(case, **options):
    """Stepping from Python, with the float64 rows that most callers have."""
    horde = case.horde(**options)
    step = horde.step if case.active is None else horde.step_sparse
    x = case.x.astype(float) if case.active is None else case.active
    pairs = list(zip(x, case.cumulants.astype(float), strict=True))

    def run(steps):
        for features, cumulants in pairs[:steps]:
            step(features, cumulants)

    return run


def best_times(runs, repeats=7, clock=time.process_time):
    """Seconds per step of each {name: (function, steps)}: the best of interleaved repeats."""
    best = dict.fromkeys(runs, np.inf)
    for _ in range(repeats):
        for name, (run, steps) in runs.items():
            start = clock()
            run(steps)
            best[name] = min(best[name], (clock() - start) / steps)
    return best


def time_peers(python, cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{index}.npz" for index in range(len(cases))]
        for path, case in zip(paths, cases, strict=True):
            np.savez(
                path,
                x=case.x[:200],
                cumulants=case.cumulants[:200],
                discounts=case.discounts,
                trace_decay=case.trace_decay,
                step_size=case.step_size,
                sparse=case.active is not None,
            )
        command = [python, Path(__file__).with_name("horde_peers.py"), *paths]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def micros(seconds):
    return f"{seconds * 1e6:,.0f}" if seconds >= 1e-4 else f"{seconds * 1e6:.3g}"


def compare(peers):
    critterbot = 6065, 540, [0, 0.8, 0.95, 0.9875]
    cases = {
        "paper": make_case(5000, 5, 1, spread(100), trace_decay=0.0),
        "robot": make_case(1000, 256, 32, spread(16)),
        "odd": make_case(2000, 83, 11, spread(23)),
        "Critterbot": make_case(EPOCHS, *critterbot, n_active=457),
        "odd, sparse": make_case(EPOCHS, 4099, 83, spread(23), n_active=311),
        "Critterbot, all change": make_case(EPOCHS, *critterbot, n_active=457, turnover=1),
    }
    columns, differences = [], []
    for case in cases.values():
        steps = len(case.x)
        runs = {"`run`": (horde_run(case), steps), "`step`": (horde_steps(case), steps)}
        found = runs["`run`"][0](steps)
        for name, rival in RIVALS.items():
            # The slow ones take fewer steps; a rival's first step of each run costs nothing.
            is_quick = case.active is None or rival is shared_loop
            few = steps if is_quick else 60 if name == "NumPy" else 20
            runs[name] = rival(case), few
            expected = runs[name][0](few)
            differences.append(np.abs(found[:few] - expected).max() / np.abs(expected).max())
        columns.append(best_times(runs, 7 if case.active is None else 3))
    if peers:
        for column, times in zip(
            columns, time_peers(peers, list(cases.values())[:4]), strict=False
        ):
            column.update(times)

    def cell(column, name):
        if name not in column:
            return ""
        ratio = column[name] / column["`run`"]
        times = "" if name[0] == "`" else f" ({ratio:,.{1 if ratio < 100 else 0}f}x)"
        return micros(column[name]) + times

    rows = [[name, *(cell(column, name) for column in columns)] for name in columns[0]]
    best = [min(t for name, t in c.items() if name[0] != "`") / c["`run`"] for c in columns]
    rows.append(["the strongest rival", *(f"{ratio:.1f}x" for ratio in best)])
    print_table(["µs per step", *cases], rows)
    print(
        f"Predictions differ from the rivals' by at most {max(differences):.1e} of the largest.\n"
    )
    assert max(differences) < 1e-4

    case, durations = cases["Critterbot"], []
    horde = case.horde()
    for active, cumulants in zip(case.active, case.cumulants, strict=True):
        start = time.process_time()
        horde.step_sparse(active, cumulants)
        durations.append(time.process_time() - start)
    print(f"The slowest Critterbot step takes {max(durations[EPOCHS // 2 :]) * 1e3:.1f} ms.\n")


def capacity():
    """Sizes whose weights are far larger than the caches, so that the time scales with them."""
    kinds = {
        "5 dense features, λ=0": lambda n: make_case(12, 5, n // 16, spread(16), 0.0),
        "256 dense features": lambda n: make_case(12, 256, n // 16, spread(16)),
        "457 of 6,065 binary features": lambda n: make_case(
            120, 6065, n // 4, [0, 0.8, 0.95, 0.9875], n_active=457
        ),
    }
    rows = []
    for (name, make), count in zip(kinds.items(), (4_000_000, 224_000, 60_000), strict=True):
        case = make(count)
        runs = {n: (horde_steps(case, threads=n), len(case.x)) for n in (1, 2)}
        seconds = best_times(runs, 3, time.perf_counter)
        size = 4 * count * case.x.shape[1]
        rows.append(
            [name, f"{count:,}", f"{size / 1e6:,.0f}"]
            + [f"{seconds[n] * 1e3:.1f}" for n in (1, 2)]
            + [f"{float(f'{count * PERIOD / seconds[1]:.2g}'):,.0f}"]
        )
        if name.startswith("256"):
            block = np.ones(size // 4, np.float32)
            add = best_times(
                {0: (lambda _, block=block: np.add(block, 1, out=block), 1)}, 7, time.perf_counter
            )[0]
            bandwidth = (
                f"With 256 features a step moves {2 * size / seconds[1] / 1e9:.0f} GB/s, "
                f"{add / seconds[1]:.0%} of the speed of adding 1 to as many floats in place."
            )
    header = ["features", "GVFs", "weights, MB", "ms a step", "on two threads", "GVFs at 100 Hz"]
    print_table(header, rows)
    print(bandwidth)

    case = make_case(12, 256, 1000, spread(16))
    horde = case.horde()
    weights = np.float32(DiscountBasis(spread(16)).outcome_weights(range(1, 4001))).T.copy()
    out = np.empty((1000, 4000), np.float32)

    def infer(steps):
        for t in range(steps):
            np.matmul(horde.step(case.x[t], case.cumulants[t]), weights, out=out)

    seconds = best_times({0: (infer, 12)}, 3)[0]
    print(
        f"Learning 16,000 such GVFs and inferring {out.size:,} predictions from them "
        f"(1,000 signals at 4,000 horizons) takes {seconds * 1e3:.1f} ms a step."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has the peers")
    compare(parser.parse_args().peers)
    capacity()
