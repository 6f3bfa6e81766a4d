"""The Monitor's false alarms, faults seen and cost, beside Hotelling's T² and a frozen VAR.

python benchmarks/alarms.py DATA_FOLDER [simulated | pump | healthy | cost ...]
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
from faulty_robots import HELD_OUT, LEARNING, SLOW, SUDDEN, TUNED
from forecaster_cases import RECORDINGS, show
from scipy.signal import lfilter

from gvf_nexting import Forecaster, Monitor
from gvf_nexting.nexting.readings import held
from gvf_nexting.recordings.opening import open_recording
from gvf_nexting.stream.replay import RowStream

FIRST_SEED, SEEDS, HEALTHY_SECONDS = 1000, 10, 1800  # no tuning used these seeds
MARGINS = np.geomspace(0.25, 64, 33)  # a rival's threshold, over its highest score while learning


def mahalanobis(errors, learned, n_signals):
    """Squared distances, smoothed over five rows, and the signal that is furthest off."""
    errors = errors - errors[:learned].mean(axis=0)
    errors /= errors[:learned].std(axis=0) + 1e-12
    precision = np.linalg.pinv(np.cov(errors[:learned].T), 1e-9)
    scores = lfilter(np.ones(5) / 5, 1, np.sum(errors @ precision * errors, axis=1))
    return scores / scores[:learned].max(), abs(errors[:, :n_signals]).argmax(axis=1)


def t_squared(rows, learned, n_signals):
    return mahalanobis(held(rows), learned, n_signals)


def frozen_var(rows, learned, n_signals, order=8):
    """One-step errors of a linear model on the last rows, commands included."""
    rows = held(rows)
    padded = np.pad(rows - rows[:learned].mean(axis=0), ((order, 0), (0, 0)), "edge")
    past = np.hstack([np.ones((len(rows), 1)), *(padded[k : k + len(rows)] for k in range(order))])
    weights = np.linalg.lstsq(past[:learned], rows[:learned, :n_signals], rcond=None)[0]
    return mahalanobis(rows[:, :n_signals] - past @ weights, learned, n_signals)


RIVALS = {"T²": t_squared, "frozen VAR": frozen_var}


def onsets(run):
    """By (method, margin): the step and the first signal of each alarm after the learning."""
    learned, monitor = round(LEARNING * run.rate), Monitor(run.signals, run.rate, run.inputs)
    monitor.run(run.rows)
    events = [(round(event.start * run.rate), event.signals[0]) for event in monitor.events]
    found = {("Monitor", None): [event for event in events if event[0] >= learned]}
    for name, rival in RIVALS.items():
        scores, culprits = rival(run.rows, learned, len(run.signals))
        for margin in MARGINS:
            steps = learned + np.flatnonzero(scores[learned:] > margin)
            starts = steps[np.diff(steps, prepend=-np.inf) > run.rate]
            found[name, margin] = [(step, run.signals[culprits[step]]) for step in starts]
    return found


def trials(robot):
    """By (method, margin): false alarms an hour, and by fault the shares seen and named first."""
    seeds, false, seen = itertools.count(FIRST_SEED), {}, {}
    for ramped in (False, False, True, True):
        for key, found in onsets(
            robot(next(seeds), LEARNING + HEALTHY_SECONDS, ramped, None)
        ).items():
            false[key] = false.get(key, 0) + len(found) * 3600 / (4 * HEALTHY_SECONDS)
    for fault, ramped, _ in itertools.product(SUDDEN + SLOW, (False, True), range(SEEDS)):
        run = robot(next(seeds), LEARNING + (100 if fault in SLOW else 45), ramped, fault)
        allowed = (60 if fault in SLOW else 1.5) * run.rate
        for key, found in onsets(run).items():
            named = [signal for step, signal in found if 0 <= step - run.onset <= allowed]
            outcome = bool(named), bool(named) and named[0] in run.faulty
            seen.setdefault(key, []).append(outcome)
    return {k: (false[k], np.reshape(seen[k], (7, -1, 2)).mean(axis=1)) for k in false}


def simulated(_):
    results = {name: trials(robot) for name, robot in (TUNED | HELD_OUT).items()}
    lines = []
    for robot, result in results.items():
        # Each rival gets the lowest threshold that keeps to 2 false alarms an hour on this robot.
        keys = [next((name, m) for m in MARGINS if result[name, m][0] <= 2) for name in RIVALS]
        for key in [("Monitor", None), *keys]:
            false, shares = result[key]
            cells = [f"{share:.0%}" for share in (*shares.mean(axis=0), *shares[:, 0])]
            lines.append([robot, key[0], f"{false:.1f}", *cells])
    header = ["robot", "", "false an hour", "seen", "named first", *SUDDEN, *SLOW]
    show("Simulated robots", header, lines)


def pump(data):
    alarms, labels = [], []
    for index in range(16):
        file = data / "labelled" / "skab_valve1" / f"{index}.csv"
        table = np.loadtxt(file, delimiter=";", skiprows=1, usecols=range(1, 10))
        rows, monitor = table[:, :8], Monitor(list("abcdefgh"), 1.0)
        monitor.run(rows[:400])
        monitor.freeze()
        found = {("Monitor", None): monitor.run(rows[400:]).any(axis=1)}
        for name, rival in RIVALS.items():
            scores = rival(rows, 400, 8)[0][400:]
            found |= {(name, margin): scores > margin for margin in MARGINS}
        alarms.append(found)
        labels.append(table[400:, 8] > 0)

    def score(key, runs):
        raised, faulty = np.hstack([found[key] for found in alarms[runs]]), np.hstack(labels[runs])
        return 2 * (raised & faulty).sum() / (raised.sum() + faulty.sum()), raised[~faulty].mean()

    parts = {"even runs": np.s_[::2], "odd runs": np.s_[1::2], "all 16": np.s_[:]}
    keys = [
        next((name, m) for m in MARGINS if score((name, m), np.s_[::2])[1] <= 0.13)
        for name in RIVALS
    ]
    lines = [
        [key[0], *("{:.2f}, {:.1%}".format(*score(key, runs)) for runs in parts.values())]
        for key in [("Monitor", None), *keys]
    ]
    show("SKAB valve1: F1, and healthy rows in alarm", ["", *parts], lines)


def healthy(data):
    folders = [
        *(data / "recordings" / name for name in RECORDINGS),
        *sorted(data.glob("commanded/*")),
    ]
    lines = []
    for folder in folders:
        recording = open_recording(folder)
        header = (
            next(folder.glob("*.csv")).read_text().split("\n")[0]
            if folder.parent.name == "commanded"
            else ""
        )
        stream = RowStream(recording, inputs=[c for c in header.split(",") if c.startswith("cmd_")])
        monitor = Monitor(stream.signals, stream.rate, stream.inputs, angles=stream.angles)
        for chunk in stream:
            if chunk.after_break:
                monitor.interrupt()
            monitor.run(chunk.rows)
        told = [f"{e.signals[0]} {e.kind} {e.start:.0f} s" for e in monitor.events]
        lines.append(
            [folder.name, f"{monitor.steps / stream.rate:.0f}", str(len(told)), "; ".join(told[:6])]
        )
    show("Healthy recordings", ["", "seconds", "alarms", "the first of them"], lines)


def cost(_):
    lines = []
    for n_signals, n_inputs in ((6, 0), (6, 2), (32, 0), (32, 6), (128, 2)):
        names = [str(column) for column in range(n_signals + n_inputs)]
        signals, inputs = names[:n_signals], names[n_signals:]
        rows = np.random.default_rng(0).normal(size=(6000, len(names))).cumsum(axis=0)
        models = (
            Forecaster(signals, 50.0, [0.1, 0.5, 1.0], inputs=inputs),
            Monitor(signals, 50.0, inputs),
        )
        seconds = np.zeros(2)
        for burst in np.split(rows, 30):
            for index, model in enumerate(models):
                start = time.thread_time()
                for row in burst:
                    model.step(row)
                seconds[index] += time.thread_time() - start
        micros = (f"{1e6 * total / len(rows):.1f}" for total in seconds)
        lines.append([f"{n_signals}, {n_inputs}", *micros, f"{seconds[1] / seconds[0]:.2f}"])
    header = ["signals, inputs", "Forecaster", "Monitor", "ratio"]
    show("Processor time of a step in µs, over the first two minutes", header, lines)


def main():
    parts = {part.__name__: part for part in (simulated, pump, healthy, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
