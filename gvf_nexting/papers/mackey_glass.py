"""Section 5.1 of the basis paper: forecasts of a chaotic series, with a horizon added mid-run."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.evaluation.baselines import DirectRLS
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.nexting.forecaster import Forecaster
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.nexting.td.dense import dot
from gvf_nexting.papers import curves
from gvf_nexting.papers.curves import Claim, Result, online_mse

HORIZONS, LAGS = (6, 12), 4
DISCOUNTS = 1 - np.arange(1, 101) / 101
# The paper gives none of these. On a coarse grid, they had the least mean error at horizon 6.
TD_STEP_SIZE, RIDGE, AR_STEP_SIZE = 0.03, 1e-4, 0.003


def reproduce(steps: int = 1_000_000) -> Result:
    series = mackey_glass(steps + LAGS + max(HORIZONS))
    history = sliding_window_view(series, LAGS)[:steps]
    features, now = np.column_stack([history, np.ones(steps)]), history[:, -1:].copy()
    truth = np.column_stack([series[LAGS - 1 + h :][:steps] for h in HORIZONS])
    rivals = [DirectRLS(1, [horizon]) for horizon in HORIZONS]
    errors = {
        curves.LITERAL: _literal(features, now, truth),
        "Direct AR": _direct_ar(features, truth),
        "direct RLS": curves.separately(rivals, lambda rls, at: rls.run(now[at]), truth),
        curves.DEFAULT: _default(now, truth),
    }
    floor = np.square(features @ np.linalg.lstsq(features, truth, rcond=None)[0] - truth).mean(0)
    return Result(
        "Mackey-Glass (section 5.1)",
        "MSE",
        ("horizon 6", "horizon 12"),
        errors,
        f"The paper gives no step sizes or ridge. The basis uses {TD_STEP_SIZE:g} and {RIDGE:g}, "
        f"and Direct AR {AR_STEP_SIZE:g}; both have a bias beside the {LAGS} observations. "
        f"Neither has converged: least squares on the same features gives {floor[0]:.2g} and "
        f"{floor[1]:.2g}. The default is Forecaster, and direct RLS is its stronger rival.",
        _claims(errors[curves.LITERAL], errors["Direct AR"]),
    )


@kernel
def mackey_glass(steps: int) -> Floats:
    """dy/dt = 0.2 y(t − 17) / (1 + y(t − 17)¹⁰) − 0.1 y(t) from y = 1.2, once per unit of time."""
    y, series, past = 1.2, np.empty(steps), np.full(170, 1.2)
    for t in range(steps):
        series[t] = y
        for tenth in range(10 * t, 10 * t + 10):
            delayed, past[tenth % 170] = past[tenth % 170], y
            y += (0.2 * delayed / (1 + delayed**10) - 0.1 * y) / 10
    return series


def _literal(features: Floats, now: Floats, truth: Floats) -> Floats:
    horde = Horde(LAGS + 1, 1, DISCOUNTS, trace_decay=0, step_size=TD_STEP_SIZE, dtype=np.float64)
    readout = DiscountBasis(DISCOUNTS, RIDGE).outcome_weights(HORIZONS).T
    return online_mse(lambda at, _: horde.run(features[at], now[at])[:, 0] @ readout, truth)


def _direct_ar(features: Floats, truth: Floats) -> Floats:
    forecasts = np.zeros_like(truth)
    for i, start in enumerate([0, len(truth) // 2]):
        forecasts[start:, i] = _least_mean_squares(features[start:], truth[start:, i], HORIZONS[i])
    return online_mse(lambda at, _: forecasts[at], truth)


@kernel
def _least_mean_squares(x: Floats, truth: Floats, horizon: int) -> Floats:
    """`truth[t]` is learned `horizon` steps after t, when it has come true."""
    weights, forecasts = np.zeros(x.shape[1]), np.zeros(len(x))
    for t in range(len(x) - horizon):
        weights += AR_STEP_SIZE * (truth[t] - dot(weights, x[t])) * x[t]
        forecasts[t + horizon] = dot(weights, x[t + horizon])
    return forecasts


def _default(now: Floats, truth: Floats) -> Floats:
    forecaster = Forecaster(["y"], rate=1.0, horizons=HORIZONS[:1])

    def answer(at: slice, both: bool) -> Floats:
        forecaster.horizons = HORIZONS if both else HORIZONS[:1]
        return forecaster.run(now[at])[:, :, 0]

    return online_mse(answer, truth)


def _claims(basis: Floats, direct: Floats) -> list[Claim]:
    short, long = curves.at_end(basis) / curves.at_end(direct)
    at_once = curves.when_asked(basis) / curves.at_end(basis)[1]
    wait = curves.steps_to_reach(direct, 1.1 * curves.at_end(direct)[1])
    return [
        Claim("at horizon 6 it equals Direct AR", f"{short:.2f}x its MSE", 0.9 < short < 1.1),
        Claim("at horizon 12 it is slightly worse", f"{long:.2f}x its MSE", 1 < long < 1.25),
        Claim("it answers horizon 12 at once", f"{at_once:.2f}x its final MSE", at_once < 1.1),
        Claim(
            "Direct AR needs almost 100,000 steps",
            f"{wait:,.0f} to get within 10% of its final MSE",
            0.75 < wait / 100_000 < 1.25,
        ),
    ]
