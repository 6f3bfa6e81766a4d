"""The time that what-if takes to ask, beside ARX in batched NumPy, and to learn.

python benchmarks/what_if_cost.py
"""

import time
from functools import partial

import numpy as np
from forecaster_cases import show
from scipy.signal import lfilter
from synthetic_machines import rover, two_links
from synthetic_robots import commands, noisy

from gvf_nexting import Forecaster
from gvf_nexting.evaluation.arx import ARX

HORIZONS = [1, 3, 10, 30]
WARM_UP = 3000  # rows


def fastest(calls, rounds=40):
    """Each call's least processor time in µs, over interleaved rounds."""
    times = np.empty((rounds, len(calls)))
    for index in np.ndindex(times.shape):
        start = time.thread_time()
        calls[index[1]]()
        times[index] = time.thread_time() - start
    return 1e6 * times.min(axis=0)


def motors(n_signals, n_inputs):
    """Rows of a linear machine: lagging, late and noisy mixtures of commands that step."""
    rng = np.random.default_rng(0)
    drives = commands(rng, n_inputs, 20)
    speeds = [
        lfilter([0, 0, 0.1], [1, -rng.uniform(0.8, 0.95)], drives @ rng.normal(size=n_inputs))
        for _ in range(n_signals)
    ]
    return np.hstack([noisy(rng, np.transpose(speeds), 0.02), drives])


def warm(rows, n_signals):
    names = [str(c) for c in range(rows.shape[1])]
    forecaster = Forecaster(names[:n_signals], 1, HORIZONS, inputs=names[n_signals:])
    forecaster.run(rows[:WARM_UP])
    return forecaster


def asking():
    arm, torques = two_links()
    lines = []
    for name, rows in (
        ("linear", motors(6, 2)),
        ("nonlinear", np.hstack([arm, rover()[0][:, :2], torques])),
    ):
        forecaster, rival = warm(rows, 6), ARX(6, 2)
        rival.learn(rows[:WARM_UP])
        for count in (1, 30, 1000):
            plans = np.random.default_rng(0).uniform(-1, 1, (count, 30, 2))
            own, other = fastest(
                [partial(forecaster.what_if, plans), partial(rival.what_if, plans, HORIZONS)]
            )
            lines.append([name, f"{count:,}", f"{own:,.0f}", f"{other:,.0f}", f"{other / own:.1f}"])
    show(
        "µs for plans of 30 steps, on 6 signals and 2 inputs",
        ["machine", "plans", "what_if", "ARX", "ARX over what_if"],
        lines,
    )


def learning():
    lines = []
    for n_signals, n_inputs in ((6, 2), (32, 2), (32, 6), (128, 2)):
        rows = motors(n_signals, n_inputs)
        forecaster, alone = warm(rows, n_signals), warm(rows[:, :n_signals], n_signals)
        times = [
            fastest([partial(forecaster.step, row), partial(alone.step, row[:n_signals])], 1)
            for row in rows[WARM_UP : WARM_UP + 512]
        ]
        (own, without), longest = np.mean(times, axis=0), np.max(times, axis=0)[0]
        lines.append([f"{cell:,.0f}" for cell in (n_signals, n_inputs, own, longest, without)])
    show("µs for a step", ["signals", "inputs", "mean", "longest", "mean without inputs"], lines)


if __name__ == "__main__":
    asking()
    learning()
