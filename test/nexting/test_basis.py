import itertools

import numpy as np
import pytest

from gvf_nexting import DiscountBasis, NextingError

REAL = DiscountBasis([0.0, 0.3, 0.6, 0.8, 0.9], ridge=0)
COMPLEX = DiscountBasis([0.5, 0.7 + 0.4j, 0.7 - 0.4j, -0.2 + 0.8j, -0.2 - 0.8j], ridge=0)
RIDGED = DiscountBasis(1 - np.geomspace(1, 0.05, 16), ridge=1e-6)
BASES = pytest.mark.parametrize("basis", [REAL, COMPLEX, RIDGED, DiscountBasis.for_horizon(50)])
STEPS = np.arange(2000)


def returns(discounts, future):
    return np.asarray(discounts)[:, None] ** STEPS @ future


@pytest.mark.parametrize("basis", [REAL, COMPLEX])
def test_a_future_in_the_span_is_recovered_exactly(basis):
    mix = np.random.default_rng(0).normal(size=5)
    future = (mix @ basis.discounts[:, None] ** STEPS).real
    values = returns(basis.discounts, future)
    assert np.allclose(basis.outcome_weights([1, 6, 12]) @ values, future[[0, 5, 11]])
    assert np.allclose(basis.outcome_weights([2.5]) @ values, future[1:3].mean())
    assert np.allclose(basis.sum_weights([0, 7]) @ values, [0, future[:7].sum()])
    asked = [0.1, 0.95, 0.5j]
    assert np.allclose(basis.value_weights(asked) @ values, returns(asked, future))


def test_weights_are_those_of_ridge_regression():
    sequences = RIDGED.discounts[:, None] ** STEPS
    expected = np.linalg.solve(sequences @ sequences.T + 1e-6 * np.eye(16), sequences[:, [0, 9]]).T
    assert np.allclose(RIDGED.outcome_weights([1, 10]), expected, atol=1e-4)


def test_the_papers_singular_basis_needs_no_ridge():
    basis, future = DiscountBasis(1 - np.arange(1, 101) / 101, ridge=0), 0.85**STEPS
    estimate = basis.outcome_weights([6]) @ returns(basis.discounts, future)
    assert estimate == pytest.approx(future[5], abs=1e-4)


@BASES
def test_residuals_are_the_worst_error_on_a_unit_future(basis):
    sequences = basis.discounts[:, None] ** STEPS
    missed = basis.outcome_weights([7])[0] @ sequences - (STEPS == 6)
    assert basis.outcome_residual([7]) == pytest.approx(np.linalg.norm(missed), abs=1e-4)
    missed = basis.value_weights([0.97])[0] @ sequences - 0.97**STEPS
    assert basis.value_residual([0.97]) == pytest.approx(np.linalg.norm(missed), abs=1e-4)


def test_the_error_bound_is_the_worst_of_all_errors_within_their_limits():
    weights, limits = REAL.value_weights([0.85])[0], 0.01 / (1 - REAL.discounts)
    corners = np.array(list(itertools.product([-1, 1], repeat=5))) * limits
    assert REAL.error_bound(weights, limits) == pytest.approx((corners @ weights).max())


def test_the_error_bound_is_nearly_reached_by_complex_errors():
    weights = COMPLEX.value_weights([0.85])[0]
    errors = np.exp(2j * np.pi * np.random.default_rng(1).random((20_000, 5)))
    assert 0.98 < np.abs(errors @ weights).max() / COMPLEX.error_bound(weights, np.ones(5)) <= 1


def test_the_bound_as_printed_in_the_paper_does_not_hold():
    inverse = np.linalg.inv(1 / (1 - np.outer(REAL.discounts, REAL.discounts)))
    printed = 0.01 / (1 - REAL.discounts.max()) ** 2 * inverse.sum()
    weights = REAL.value_weights([0.99])[0]
    assert weights @ (np.sign(weights) * 0.01 / (1 - REAL.discounts)) > printed


@pytest.mark.parametrize("basis", [REAL, COMPLEX])
def test_error_variance_matches_sampled_returns(basis):
    futures = np.random.default_rng(2).normal(size=(200, 20_000))
    sequences, weights = basis.discounts[:, None] ** STEPS[:200], basis.outcome_weights([4])
    sampled = np.var(weights @ sequences @ futures)
    variance = basis.error_variance(weights, sequences @ sequences.conj().T)
    assert variance == pytest.approx(sampled, rel=0.05)


@pytest.mark.parametrize(("steps", "cycles"), [(20, 4), (200, 2), (10_000, 1)])
def test_the_chosen_discounts_follow_a_sine_for_some_cycles(steps, cycles):
    basis = DiscountBasis.for_horizon(steps)
    for horizon in np.geomspace(4 * cycles, steps, 9).round():
        turn = np.exp(2j * np.pi * cycles / horizon)
        values = (turn - 1) / (1 - basis.discounts * turn)
        assert abs(basis.sum_weights([horizon])[0] @ values - (turn**horizon - 1)) < 0.12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DiscountBasis([]), "1 to 2000 discounts"),
        (lambda: DiscountBasis([0.5, 1.0]), "smaller than 1"),
        (lambda: DiscountBasis([np.nan]), "smaller than 1"),
        (lambda: DiscountBasis(["fast"]), "must hold numbers"),
        (lambda: DiscountBasis([0.5], ridge=-1), "ridge"),
        (lambda: REAL.outcome_weights([0]), "1 or more"),
        (lambda: REAL.outcome_residual([1.5]), "whole"),
        (lambda: REAL.error_bound(np.ones(5), [1, 2]), "each of the 5 discounts"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(NextingError, match=message):
        call()
