"""Declared questions: times to an event beside a formula, and real recordings beside a constant.

python benchmarks/questions.py DATA_FOLDER
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from forecaster_cases import RECORDINGS, default_rows, show
from question_worlds import HELD_OUT, TUNED, cart

from gvf_nexting import INTERVAL_90, Question, Questions, true_returns

TIME_SCALES = (3, 10, 30, 100, 300)  # in steps
LONG_ENOUGH = 100  # time scales in a recording


def ask(question, case):
    """The answers, their expected errors, and the truth."""
    answers, errors = Questions({"q": question}, case.columns, case.rate).outlook(case.rows)
    return answers[:, 0], errors[:, 0], true_returns(question, case.columns, case.rate, case.rows)


def arrival_scores(case):
    """Over the second half, while it moves forward. The formula is discounted like the truth."""
    answers, errors, truth = ask(case.question, case)
    scale = case.question.time_scale
    formula = -scale * np.expm1(-case.formula / scale)
    scored = np.isfinite(truth + formula) & (np.arange(len(truth)) >= len(truth) // 2)
    misses, last = np.abs(answers - truth)[scored], scored & (truth < 1 + 1e-9)
    return (
        misses.mean() / np.abs(formula - truth)[scored].mean(),
        np.mean(answers[last] > 2),
        np.mean(formula[last] > 2),
        np.mean(misses <= INTERVAL_90 * errors[scored]),
    )


def arrivals():
    lines = []
    for group, cases in ("tuned on", TUNED), ("held out", HELD_OUT):
        for name, make in cases.items():
            ratio, *shares = arrival_scores(make())
            lines.append([name, group, f"{ratio:.2f}", *(f"{share:.1%}" for share in shares)])
    header = ["", "", "error over the formula's", "over 2 s", "the formula's", "coverage"]
    show("Time to an event", header, lines)


def held_command():
    """Against what the cart would really do: its speed closes a quarter of the gap at each step."""
    lines = []
    for every in (10.0, 1.0, 0.05):
        case = cart(every=every)
        distance, speed, command, _ = case.rows.T
        gamma = 1 - 1 / (2.0 * case.rate)
        mean = command + (speed - command) * 0.75 * (1 - gamma) / (1 - 0.75 * gamma)
        steps = np.maximum(distance * case.rate - 3 * (speed - command), 0) / command + 0.5
        wait = -10 * np.expm1(-steps / case.rate / 10)
        late, cells = (np.arange(len(speed)) > len(speed) // 2) & (distance > 0.05), []
        for question, truth in (Question("speed", 2.0, kind="mean"), mean), (case.question, wait):
            for holding in ("command", ()):
                answers = ask(dataclasses.replace(question, holding=holding), case)[0]
                cells.append(f"{np.mean((answers - truth)[late] ** 2) / truth[late].var():.3f}")
        lines.append([f"{every:g} s", *cells])
    header = ["a new command every", "mean speed", "not holding", "wait", "not holding"]
    show("If the command is held: squared error over a constant's", header, lines)


def against_constants(rows, steps):
    """For each question: its error over the best constant's, and its coverage."""
    columns, first = [str(c) for c in range(rows.shape[1])], len(rows) // 5
    moving = [c for c in range(len(columns)) if np.nanstd(rows[first:, c]) > 0]
    asked = []
    for c in moving[:: -(-len(moving) // 10)]:
        high = {"until": columns[c], "above": np.nanquantile(rows[:, c], 0.9), "time_scale": steps}
        asked += [Question(columns[c], steps, kind="mean"), Question(**high)]
    outlook = Questions(dict(enumerate(asked)), columns, 1.0).outlook(rows)
    for question, answers, errors in zip(asked, *np.transpose(outlook, (0, 2, 1)), strict=True):
        truth = true_returns(question, columns, 1.0, rows)
        scored = np.isfinite(truth + answers) & (np.arange(len(rows)) >= first)
        if scored.sum() > 50 and truth[scored].std() > 1e-9 * abs(truth[scored].mean()):
            misses = np.abs(answers - truth)[scored]
            covered = np.mean(misses <= INTERVAL_90 * errors[scored])
            yield np.mean(misses**2) / truth[scored].var(), covered


def recordings(data):
    lines = []
    for name in RECORDINGS:
        rows, cells, coverage = default_rows(data, name)[0], [], []
        for steps in TIME_SCALES:
            ratios, covered = np.reshape(list(against_constants(rows, steps)), (-1, 2)).T
            cell = f"{np.median(ratios):.2f}, {ratios.max():.2f}" if ratios.size else ""
            cells.append(f"({cell})" if cell and len(rows) < LONG_ENOUGH * steps else cell)
            coverage += list(covered)
        lines.append([name, f"{len(rows):,}", *cells, f"{np.median(coverage):.0%}"])
    title = "Squared error over the best constant's: the median question, and the worst"
    show(title, ["", "rows", *TIME_SCALES, "coverage"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    data = parser.parse_args().data
    arrivals()
    held_command()
    recordings(data)
