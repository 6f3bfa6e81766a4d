"""Section 5.2 of the basis paper: values on a Markov chain, with a discount added mid-run."""

from bisect import bisect

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.papers import curves
from gvf_nexting.papers.curves import Claim, Result, online_mse

N_STATES, BRANCHING = 500, 5
ASKED = (0.9, 0.8)
DISCOUNTS = np.linspace(0, 0.99, 10)
RIDGES, STEP_SIZES = (0.0, 1e-1, 1e-2, 1e-3, 1e-4), (0.4, 0.2, 0.1, 0.05, 0.025)


def reproduce(steps: int = 600_000, seed: int = 0) -> Result:
    active, rewards, truth = _experience(steps, np.random.default_rng(seed))

    def inferred(horde: Horde, bases: list[DiscountBasis]) -> Floats:
        readout = np.vstack([basis.value_weights(ASKED) for basis in bases]).T

        def answer(at: slice, _: bool) -> Floats:
            values = horde.run_sparse(active[at], rewards[at])[:, 0]
            return np.reshape(values @ readout, (-1, len(bases), 2))

        return np.moveaxis(online_mse(answer, truth), 1, 0)

    def learned(step_size: float) -> Floats:
        hordes = [Horde(N_STATES, 1, [gamma], 0, step_size) for gamma in ASKED]
        return curves.separately(hordes, lambda h, at: h.run_sparse(active[at], rewards[at]), truth)

    bases = [DiscountBasis(DISCOUNTS, ridge) for ridge in RIDGES]
    literal = np.sqrt([inferred(Horde(N_STATES, 1, DISCOUNTS, 0, a), bases) for a in STEP_SIZES])
    direct = np.sqrt([learned(step_size) for step_size in STEP_SIZES])
    default = np.sqrt(inferred(Horde(N_STATES, 1, DISCOUNTS), [DiscountBasis(DISCOUNTS)])[0])
    just_before = slice(len(default) * 2 // 5, len(default) // 2)
    alpha, ridge = divmod(int(literal[..., just_before, 0].mean(axis=-1).argmin()), len(RIDGES))
    direct_alpha = int(direct[:, just_before, 0].mean(axis=-1).argmin())
    fastest = _caught_up(literal[0, ridge], direct[0])
    return Result(
        "500-state chain (section 5.2)",
        "RMSE",
        ("γ = 0.9", "γ = 0.8"),
        {
            curves.LITERAL: literal[alpha, ridge],
            "direct TD": direct[direct_alpha],
            curves.DEFAULT: default,
        },
        "Tuned over the paper's grids for the least error just before halfway, the basis has step "
        f"size {STEP_SIZES[alpha]:g} and ridge {RIDGES[ridge]:g}, and direct TD has "
        f"{STEP_SIZES[direct_alpha]:g}. With {STEP_SIZES[0]:g} for both, direct TD catches up at "
        f"step {fastest:,.0f}. Forecaster takes signals, not states, so the default here is Horde "
        "and DiscountBasis, untuned, on the same discounts; its small step size makes it slower.",
        _claims(literal[alpha, ridge], direct[direct_alpha]),
    )


def _experience(steps: int, random: np.random.Generator) -> tuple[Indices, Floats, Floats]:
    """Per step: the state, the reward for arriving there, and the state's true values."""
    successors = random.random((N_STATES, N_STATES)).argsort(axis=1)[:, :BRANCHING]
    chances = random.dirichlet(np.ones(BRANCHING), N_STATES)
    rewards = random.random(N_STATES)
    flow = np.zeros((N_STATES, N_STATES))
    np.put_along_axis(flow, successors, chances, axis=1)
    values = np.transpose([np.linalg.solve(np.eye(N_STATES) - g * flow, rewards) for g in ASKED])
    thresholds, states = chances.cumsum(axis=1)[:, :-1].tolist(), np.zeros(steps + 1, np.int64)
    for t, draw in enumerate(random.random(steps).tolist()):
        states[t + 1] = successors[states[t], bisect(thresholds[states[t]], draw)]
    return states[1:, None], rewards[states[:-1], None], values[states[1:]]


def _caught_up(basis: Floats, direct: Floats) -> float:
    wait = curves.steps_to_reach(direct, 1.1 * curves.at_end(basis)[1])
    return len(basis) // 2 * curves.BLOCK + wait


def _claims(basis: Floats, direct: Floats) -> list[Claim]:
    half = len(basis) // 2
    early = basis[:half, 0].mean() / direct[:half, 0].mean()
    at_once = curves.when_asked(basis) / curves.at_end(basis)[1]
    caught_up = _caught_up(basis, direct)
    return [
        Claim("at γ = 0.9 it is like direct TD", f"{early:.2f}x its RMSE", 0.9 < early < 1.1),
        Claim("it answers γ = 0.8 at once", f"{at_once:.2f}x its final RMSE", at_once < 1.1),
        Claim(
            "direct TD catches up near step 430,000",
            f"within 10% at step {caught_up:,.0f}",
            0.75 < (caught_up - 300_000) / 130_000 < 1.25,
        ),
    ]
