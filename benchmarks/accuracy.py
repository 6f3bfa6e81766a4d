"""The Forecaster's error beside persistence and direct RLS, and how honest its intervals are.

python benchmarks/accuracy.py DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from forecaster_cases import (
    HORIZONS,
    RECORDINGS,
    chosen_rows,
    default_rows,
    forecaster,
    show,
    totals,
)
from forecaster_controls import basis_and_direct
from synthetic_robots import HELD_OUT, TUNED, multirate

from gvf_nexting import DiscountBasis
from gvf_nexting.common.statistics import geometric_mean, ratio

RIVAL_COLLAPSES = "px4_sample"


def compare(title, cases, **options):
    """Prints a table, and returns the ratios to direct RLS that count."""
    lines, counted = [], []
    for name, rows in cases.items():
        scores = totals(rows, **options)
        errors = scores.relative(scores.squared_error)
        own, rival = geometric_mean(errors), geometric_mean(scores.relative(scores.rival))
        cells = [
            f"{a:.2g} ({b:.2g})" if a < 0.1 else f"{a:.2f} ({b:.2f})"
            for a, b in zip(own, rival, strict=True)
        ]
        lines.append(
            [name, *cells, f"{geometric_mean(own / rival):.3f}", f"{np.nanmax(errors):.3f}"]
        )
        if name != RIVAL_COLLAPSES:
            counted.extend(own / rival)
    lines.append(
        ["geometric mean", *[""] * len(HORIZONS), f"{geometric_mean(np.array(counted)):.3f}", ""]
    )
    show(title, ["", *HORIZONS, "over direct RLS", "worst signal"], lines)
    return counted


def defaults(data):
    lines = []
    for name in RECORDINGS:
        rows, is_angle = default_rows(data, name)
        scores = totals(rows, is_angle, rival=False)
        errors = scores.relative(scores.squared_error)
        covered = np.where(np.isnan(errors), np.nan, scores.mean(scores.covered))
        pairs = zip(geometric_mean(errors), np.nanmean(covered, axis=1), strict=True)
        cells = [f"{error:.2f}, {share:.0%}" for error, share in pairs]
        lines.append([name, f"{len(rows):,}", *cells, f"{np.nanmax(errors):.3f}"])
    header = ["", "rows", *HORIZONS, "worst signal"]
    show("Default signals: error over persistence's, and coverage", header, lines)


def asked_late(rows):
    """A horizon first asked for half-way, against one that was asked for from the start."""
    n, half, horizon = rows.shape[1], len(rows) // 2, 17
    early, late = forecaster(n, [horizon, 100]), forecaster(n, [100])
    always = early.run(rows)[half:, 0]
    late.run(rows[:half])
    late.horizons = [horizon]
    difference = np.abs(late.run(rows[half:])[:, 0] - always).max()
    print(f"Largest difference between a horizon asked late and early: {difference:g}\n")


def controls(cases):
    """What the basis itself buys."""
    ratios = []
    for rows in cases.values():
        padded = np.vstack([rows, np.full((max(HORIZONS), rows.shape[1]), np.nan)])
        outcomes = np.stack([padded[h : h + len(rows)] for h in HORIZONS], axis=1)
        errors = errors_of(basis_and_direct(rows), outcomes, rows)
        basis = geometric_mean(errors["basis"] / errors["direct"])
        ratios.append([*basis, geometric_mean(basis)])
    lines = zip(
        [*cases, "geometric mean"], [*ratios, geometric_mean(np.transpose(ratios))], strict=True
    )
    cells = [[name, *(f"{value:.2f}" for value in line)] for name, line in lines]
    show("One learner's basis over direct RLS on its features", ["", *HORIZONS, "mean"], cells)


def errors_of(answers, truth, rows):
    """By method, the mean squared errors over the last 80% of the rows, of signals that move."""
    late = slice(len(rows) // 5, None)
    moves = np.ptp(rows[late], axis=0) > 0
    known = np.isfinite(truth[late]).sum(axis=0)
    return {
        name: ratio(np.nansum(np.square(answer - truth)[late], axis=0), known)[:, moves]
        for name, answer in answers.items()
    }


def reconstruction():
    """The basis alone: the error in a unit sine's change, from its exact GVFs."""
    periods, lines = np.array([5, 10, 30, 100, 1000]), []
    turns = np.exp(2j * np.pi / periods)
    bases = {
        "24 pairs for 200 steps": DiscountBasis.for_horizon(200),
        "24 pairs for 10,000 steps": DiscountBasis.for_horizon(10_000),
        "48 real, log-spaced": DiscountBasis(1 - np.geomspace(1, 1 / 200, 48)),
    }
    for name, basis in bases.items():
        values = (turns - 1) / (1 - np.outer(basis.discounts, turns))
        for h in (10, 30, 100):
            errors = np.abs(basis.sum_weights([h])[0] @ values - (turns**h - 1))
            lines.append([name, str(h), *(f"{error:.3f}" for error in errors)])
    show("Reconstruction error, by period in steps", ["discounts", "horizon", *periods], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    real = {name: chosen_rows(data, name) for name in RECORDINGS}
    tuned, held_out = ({name: make() for name, make in kind.items()} for kind in (TUNED, HELD_OUT))
    ratios = compare("Recordings: error over persistence's (direct RLS's)", real)
    ratios += compare("Synthetic signals used in tuning", tuned)
    ratios += compare("Synthetic robots held out of tuning", held_out)
    print(f"All three tables, over direct RLS: {geometric_mean(np.array(ratios)):.3f}\n")
    compare("Held out, at several rates", {name: multirate(r) for name, r in held_out.items()})
    compare("With max_horizon 10,000 steps", {**real, **tuned, **held_out}, max_horizon=10_000)
    controls({**real, **tuned, **held_out})
    defaults(data)
    asked_late(real["husky_ros1"])
    reconstruction()


if __name__ == "__main__":
    main()
