import numpy as np
import pytest
from scipy.optimize import minimize

from gvf_nexting.planning.world.inference import fit_mixture, infer_transition


@pytest.mark.parametrize("seed", range(30))
def test_fit_mixture_is_as_good_as_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    n_candidates, n_goals = rng.integers(1, 15, 2)
    values, target = rng.normal(size=(n_candidates, n_goals)), rng.normal(size=n_goals)
    values[-1] = values[0]

    def mse(p):
        return np.mean((p @ values - target) ** 2)

    best = minimize(
        mse,
        np.full(n_candidates, 1 / n_candidates),
        bounds=[(0, 1)] * n_candidates,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-12,
    )
    p, error = fit_mixture(values - target)
    assert p.min() >= 0 and p.sum() == pytest.approx(1)
    assert error**2 == pytest.approx(mse(p), abs=1e-12)
    assert mse(p) <= best.fun + 1e-9


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("support", [1, 3, 40])
def test_exact_values_give_the_distribution_back(scale, support):
    rng = np.random.default_rng(support)
    values = -scale * rng.uniform(1, 9, (40, 40)) * (1 - np.eye(40))
    p = np.zeros(40)
    p[rng.permutation(40)[:support]] = rng.dirichlet(np.ones(support))
    successors, chances = infer_transition(values @ p - scale, -scale, values, values[:, 0])
    assert sorted(successors) == list(np.flatnonzero(p))
    np.testing.assert_allclose(chances, p[successors], atol=1e-10)


def test_of_two_distributions_with_the_same_values_the_nearer_is_taken():
    cells = np.argwhere(np.ones((5, 5)))
    values = -np.abs(cells[:, None] - cells).sum(axis=2).astype(float)
    here, east, south, south_east = 12, 13, 17, 18
    q = values[:, [east, south]].mean(axis=1) - 1
    assert (q == values[:, [here, south_east]].mean(axis=1) - 1).all()
    successors, _ = infer_transition(q, -1.0, values, values[:, here])
    assert sorted(successors) == [east, south]
