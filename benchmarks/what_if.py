"""The error of what-if forecasts beside ARX's, and whether they are causal under feedback.

python benchmarks/what_if.py DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from forecaster_cases import STEPS, show
from synthetic_machines import HELD_OUT, TUNED, under_feedback

from gvf_nexting import INTERVAL_90, Forecaster
from gvf_nexting.common.statistics import geometric_mean
from gvf_nexting.evaluation.arx import ARX

HORIZONS = [1, 3, 10, 30]
MACHINES = ["husky", "warthog", "f1tenth", "crazyflie"]


def recorded(data, name):
    """(signals, commands) of the first rows, taken as one run."""
    file = data / "commanded" / name / f"{name}.csv"
    table = np.genfromtxt(file, delimiter=",", names=True, max_rows=STEPS)
    names = table.dtype.names[1:]
    return [
        np.column_stack([table[name] for name in names if name.startswith("cmd_") == is_command])
        for is_command in (False, True)
    ]


def forecaster(signals, commands):
    names = [str(c) for c in range(signals.shape[1] + commands.shape[1])]
    return Forecaster(names[: signals.shape[1]], 1, HORIZONS, inputs=names[signals.shape[1] :])


def scores(signals, commands):
    """By horizon, what-if's and ARX's errors over persistence's; and the intervals' coverage."""
    rows, first, last = np.hstack([signals, commands]), len(signals) // 5, max(HORIZONS)
    later = np.minimum(np.arange(len(rows))[:, None] + np.arange(1, last + 1), len(rows) - 1)
    plans, own, answers = commands[later], forecaster(signals, commands), []
    own.run(rows[:first])
    for row, plan in zip(rows[first:-last], plans[first:-last], strict=True):
        own.step(row)
        answers.append(own.what_if(plan, expected_error=True))
    forecasts, expected = np.swapaxes(answers, 0, 1)
    rival = ARX(signals.shape[1], commands.shape[1]).run(rows, plans, HORIZONS)[first:-last]
    outcomes = signals[later[first:-last, np.subtract(HORIZONS, 1)]]
    own, rival, unaided = (
        np.mean((each - outcomes) ** 2, axis=0)
        for each in (forecasts, rival, signals[first:-last, None])
    )
    covered = np.mean(np.abs(forecasts - outcomes) <= INTERVAL_90 * expected)
    return geometric_mean(own / unaided), geometric_mean(rival / unaided), covered


def compare(title, cases):
    lines, ratios = [], []
    for name, machine in cases.items():
        own, rival, covered = scores(*machine)
        ratios.append(geometric_mean(own / rival))
        cells = [f"{a:.2g} ({b:.2g})" for a, b in zip(own, rival, strict=True)]
        lines.append([name, *cells, f"{ratios[-1]:.2f}", f"{covered:.0%}"])
    lines.append(
        ["geometric mean", *[""] * len(HORIZONS), f"{geometric_mean(np.array(ratios)):.3f}", ""]
    )
    show(title, ["", *HORIZONS, "over ARX", "in the interval"], lines)


def causal():
    """The error in the difference between two random plans, over the size of the true one."""
    lines = []
    for seed, dead_steps in enumerate((0, 3, 12)):
        signals, commands, response = under_feedback(seed, dead_steps)
        own = forecaster(signals, commands)
        own.run(np.hstack([signals, commands]))
        plans = np.repeat(np.random.default_rng(seed).uniform(-1, 1, (2, 100, 6, 1)), 5, axis=2)
        found = (own.what_if(plans[0], [20, 30]) - own.what_if(plans[1], [20, 30]))[..., 0]
        steps = np.diff(plans[0] - plans[1], axis=1, prepend=0)[..., 0]
        true = np.transpose([steps[:, :h] @ response[h - 1 :: -1] for h in (20, 30)])
        errors = np.linalg.norm(found - true, axis=0) / np.linalg.norm(true, axis=0)
        lines.append([str(dead_steps), *(f"{error:.1%}" for error in errors)])
    show("Taught under feedback only", ["dead time in steps", 20, 30], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    causal()
    compare(
        "Real machines: error over persistence's (ARX's)", {n: recorded(data, n) for n in MACHINES}
    )
    for title, machines in (("Held out of tuning", HELD_OUT), ("Used in tuning", TUNED)):
        compare(title, {name: make() for name, make in machines.items()})


if __name__ == "__main__":
    main()
