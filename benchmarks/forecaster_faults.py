"""What faults in one signal do to the forecasts, whether surprise notices, and a long run.

python benchmarks/forecaster_faults.py DATA_FOLDER [--soak]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from forecaster_cases import HORIZONS, chosen_rows, forecaster, show
from synthetic_robots import gait, legged

from gvf_nexting.nexting.forecaster import SURPRISE_ALARM

END, RECOVERY = 3000, 2000  # a fault ends or takes hold at END; errors count RECOVERY steps later
FAULTS = {  # the first and last step, what becomes of the readings, and of their unit
    "dropout of 1,000 steps": (2000, END, lambda y: np.nan, 1),
    "infinity": (END - 1, END, lambda y: np.inf, 1),
    "spike of 1e12": (END - 1, END, lambda y: 1e12, 1),
    "constant for 2,000 steps": (1000, END, lambda y: y[0], 1),
    "constant from the start": (0, END, lambda y: 0.0, 1),
    "offset of 1e6": (END, None, lambda y: y + 1e6, 1),
    "units times 1e5": (END, None, lambda y: y * 1e5, 1e5),
    "units times 1e-6": (END, None, lambda y: y * 1e-6, 1e-6),
}
EVENTS = {  # what each adds to 200 readings, given the signal's standard deviation
    "bump of 5 sd": lambda y, sd: 5 * sd * np.pad([0.7, 1, 0.7], (0, len(y) - 3)),
    "bump of 10 sd": lambda y, sd: 10 * sd * np.pad([0.7, 1, 0.7], (0, len(y) - 3)),
    "stuck": lambda y, sd: y[0] - y,
    "step of 5 sd": lambda y, sd: np.full(len(y), 5 * sd),
    "step of 10 sd": lambda y, sd: np.full(len(y), 10 * sd),
}
IMUS = {"husky_ros1": range(6), "px4_sample": range(6)}  # gyro and accelerometer columns


def errors(rows, forecasts, first):
    pairs = ((rows[first + h :], forecasts[first:-h, j]) for j, h in enumerate(HORIZONS))
    return np.array([np.mean((outcome - forecast) ** 2, axis=0) for outcome, forecast in pairs])


def recovery(cases):
    lines = [[name] for name in FAULTS]
    for rows in cases.values():
        n = rows.shape[1]
        clean = errors(rows, forecaster(n).run(rows), END + RECOVERY)
        for line, (first, last, spoil, unit) in zip(lines, FAULTS.values(), strict=True):
            spoilt = rows.copy()
            spoilt[first:last, 0] = spoil(rows[first:last, 0])
            forecasts = forecaster(n).run(spoilt)
            assert np.isfinite(forecasts[1:]).all()
            ratios = errors(spoilt, forecasts, END + RECOVERY) / clean
            line.append(f"{ratios[:, 0].max() / unit**2:.2f} ({ratios[:, 1:].max():.2f})")
    title = "Error over a clean run's at the worst horizon: that signal (the worst other)"
    show(title, ["fault", *cases], lines)


def detections(data):
    lines = []
    for name, columns in IMUS.items():
        rows = chosen_rows(data, name)[:, columns]
        model, delays, settled = (
            forecaster(len(columns), []),
            {kind: [] for kind in EVENTS},
            {kind: [] for kind in EVENTS},
        )
        alarms = model.outlook(rows).surprise[2000:] > SURPRISE_ALARM
        model.reset()
        for start in range(2000, len(rows), 1000):
            model.run(rows[model.steps : start])
            for s in columns:
                for kind, added in EVENTS.items():
                    spoilt = rows[start : start + 200].copy()
                    spoilt[:, s] += added(spoilt[:, s], rows[start - 500 : start, s].std())
                    surprise = model.from_state(model.state()).outlook(spoilt).surprise[:, s]
                    delays[kind] += np.flatnonzero(surprise[:10] > SURPRISE_ALARM)[:1].tolist()
                    settled[kind].append(np.median(surprise[100:]) < SURPRISE_ALARM / 2)
        false_alarms = 1000 * (alarms[1:] & ~alarms[:-1]).mean()
        for kind, found in delays.items():
            count, delay = len(settled[kind]), f"{np.median(found):.0f}" if found else ""
            cells = f"{len(found)} of {count}", delay, f"{sum(settled[kind])} of {count}"
            lines.append([name, kind, *cells, f"{false_alarms:.2f}"])
    header = ["recording", "event", "seen in 10 steps", "median delay", "settled in 100"]
    show("Surprise", [*header, "false alarms per 1,000 readings"], lines)


def soak():
    """A gait, a signal that rests for nine tenths of the time, and one that moved only once."""
    walk = gait()[:, :2]
    rows = np.column_stack([walk, np.zeros(len(walk))])
    model, lines, laps = forecaster(3), [], 125
    model.run(np.random.default_rng(0).normal(size=(100, 3)))
    for tenth in range(10):
        began = time.process_time()
        for lap in range(laps):
            rows[:, 1] = walk[:, 1] * (lap >= 0.9 * laps)
            forecasts = model.run(rows)
            assert np.isfinite(forecasts).all()
        micros = 1e6 * (time.process_time() - began) / (laps * len(rows))
        if tenth in (0, 4, 9):
            cells = (f"{error:.3g}" for error in errors(rows, forecasts, 1000)[2])
            lines.append([f"{model.steps / 1e6:.0f} million", *cells, f"{micros:.1f}"])
    show("MSE at 10 steps", ["steps", "gait", "often at rest", "constant", "µs per step"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--soak", action="store_true", help="also run ten million steps")
    args = parser.parse_args()
    recovery(
        {"husky_ros1": chosen_rows(args.data, "husky_ros1"), "gait": gait(), "legged": legged()}
    )
    detections(args.data)
    if args.soak:
        soak()


if __name__ == "__main__":
    main()
