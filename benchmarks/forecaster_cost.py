"""The time and memory of Forecaster.step, beside direct RLS in NumPy.

python benchmarks/forecaster_cost.py
"""

import time
import tracemalloc

import numpy as np
from forecaster_cases import HORIZONS, forecaster, show

from gvf_nexting.evaluation.baselines import CLIP, RIDGE, WINDOWS, DirectRLS

WARM_UP, ROUNDS, BURST = 150, 20, 25


class NumpyRLS:
    """Direct RLS as it is usually written, or with one gain shared by all horizons."""

    def __init__(self, n_signals, share_gain):
        n = 1 + (len(WINDOWS) + 1) * n_signals
        self.covariances = [np.eye(n) / RIDGE for _ in HORIZONS]
        self.weights = [np.zeros((n, n_signals)) for _ in HORIZONS]
        self.share_gain, self.past, self.windows = share_gain, [], np.array(WINDOWS)[:, None]
        self.mean, self.squares, self.averages = 0.0, 1e-300, None

    def step(self, row):
        count, shift = len(self.past) + 1, row - self.mean
        self.mean = self.mean + shift / count
        self.squares = self.squares + shift * (row - self.mean)
        if self.averages is None:
            self.averages = np.tile(row, (len(WINDOWS), 1))
        deviations = np.vstack([row - self.mean, row - self.averages])
        self.averages += deviations[1:] / self.windows
        x = np.append(1, np.clip(deviations / np.sqrt(self.squares / count), -CLIP, CLIP))
        self.past.append((row, x, self.gain(self.covariances[0], x) if self.share_gain else None))
        for h, covariance, weights in zip(HORIZONS, self.covariances, self.weights, strict=True):
            if count > h:
                origin, then, gain = self.past[-1 - h]
                gain = gain if self.share_gain else self.gain(covariance, then)
                weights += np.outer(gain, row - origin - then @ weights)
        return row + np.array([x @ weights for weights in self.weights])

    @staticmethod
    def gain(covariance, x):
        direction = covariance @ x
        gain = direction / (1 + x @ direction)
        covariance -= np.outer(gain, direction)
        return gain


def walk(n_signals):
    return np.random.default_rng(0).normal(size=(WARM_UP + ROUNDS * BURST, n_signals)).cumsum(0)


def micros(runs):
    """Each run's median step in its fastest burst. The runs take turns."""
    best = dict.fromkeys(runs, np.inf)
    for model, rows in runs.values():
        for row in rows[:WARM_UP]:
            model.step(row)
    for first in range(WARM_UP, WARM_UP + ROUNDS * BURST, BURST):
        for name, (model, rows) in runs.items():
            stamps = [time.perf_counter()]
            for row in rows[first : first + BURST]:
                model.step(row)
                stamps.append(time.perf_counter())
            best[name] = min(best[name], 1e6 * np.median(np.diff(stamps)))
    return best


def against_the_rival():
    rows = walk(32)
    for share_gain in (False, True):
        rival = NumpyRLS(32, share_gain)
        forecasts = [rival.step(row) for row in rows[:WARM_UP]]
        assert np.allclose(forecasts, DirectRLS(32, HORIZONS).run(rows[:WARM_UP]))
    models = {
        "Forecaster": forecaster(32),
        "direct RLS in NumPy": NumpyRLS(32, share_gain=False),
        "the same, one gain for all horizons": NumpyRLS(32, share_gain=True),
    }
    times = micros({name: (model, rows) for name, model in models.items()})
    lines = [[name, f"{t:.0f}", f"{t / times['Forecaster']:.1f}"] for name, t in times.items()]
    show("32 signals, 5 horizons", ["", "µs per step", "over the Forecaster's"], lines)


def scaling():
    runs, megabytes = {}, {}
    for n in (1, 9, 64, 256, 640, 2000):
        tracemalloc.start()
        model = forecaster(n)
        megabytes[n] = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        runs[n] = model, walk(n)
    times = micros(runs)
    lines = [
        [f"{n:,}", f"{times[n]:,.0f}", f"{times[n] / n:.1f}", f"{megabytes[n]:.2f}"] for n in runs
    ]
    show("By number of signals", ["signals", "µs per step", "per signal", "MB"], lines)


if __name__ == "__main__":
    against_the_rival()
    scaling()
