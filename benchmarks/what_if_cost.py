"""The time that what-if takes to ask, beside ARX in batched NumPy, and to learn.

python benchmarks/what_if_cost.py
"""

import time

import numpy as np
from forecaster_cases import show
from synthetic_machines import rover, two_links

from gvf_nexting import Forecaster
from gvf_nexting.evaluation.arx import ARX

HORIZONS = [1, 3, 10, 30]


def fastest(calls, rounds=15):
    """Each call's least processor time in µs, over interleaved rounds."""
    times = np.empty((rounds, len(calls)))
    for index in np.ndindex(times.shape):
        start = time.thread_time()
        calls[index[1]]()
        times[index] = time.thread_time() - start
    return 1e6 * times.min(axis=0)


def main():
    arm, torques = two_links()
    rows = np.hstack([arm, rover()[0][:, :2], torques])
    names = list("abcdefuv")
    forecaster, rival = Forecaster(names[:6], 1, HORIZONS, inputs=names[6:]), ARX(6, 2)
    alone = Forecaster(names[:6], 1, HORIZONS)
    forecaster.run(rows[:4000])
    alone.run(rows[:4000, :6])
    rival.learn(rows[:4000])
    lines = []
    for count in (1, 30, 1000):
        plans = np.random.default_rng(0).uniform(-1, 1, (count, 30, 2))
        own, other = fastest(
            [lambda p=plans: forecaster.what_if(p), lambda p=plans: rival.what_if(p, HORIZONS)]
        )
        lines.append([f"{count:,}", f"{own:,.0f}", f"{other:,.0f}", f"{other / own:.1f}"])
    show(
        "µs for plans of 30 steps, on 6 signals and 2 inputs",
        ["plans", "what_if", "ARX", "ARX over what_if"],
        lines,
    )

    times = []
    for row in rows[4000:]:
        times.append(
            fastest([lambda r=row: forecaster.step(r), lambda r=row: alone.step(r[:6])], 1)
        )
    cells = np.array([np.mean(times, axis=0), np.median(times, axis=0), np.max(times, axis=0)]).T
    lines = [
        [name, *(f"{cell:,.0f}" for cell in line)]
        for name, line in zip(("with inputs", "without"), cells, strict=True)
    ]
    show("µs for a step of the same signals", ["", "mean", "median", "longest"], lines)


if __name__ == "__main__":
    main()
