import copy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from textbook import textbook

from gvf_nexting import Horde, NextingError
from gvf_nexting.nexting.td import batched

METHODS = ["td", "true_online", "gtd"]
STORED = Path(__file__).parents[1] / "stored" / "horde-1.npz"


def stream(seed, steps, n_features, n_cumulants, n_active=None, turnover=0.2):
    """Features, cumulants, and the indices of the features if they are binary."""
    rng = np.random.default_rng(seed)
    cumulants = 1 + rng.normal(size=(steps, n_cumulants))
    if n_active is None:
        return rng.normal(size=(steps, n_features)), cumulants, None
    active = rng.integers(n_features, size=(steps, n_active))  # with repeats
    for t in range(1, steps):
        active[t] = np.where(rng.random(n_active) < turnover, active[t], active[t - 1])
    features = np.zeros((steps, n_features))
    np.put_along_axis(features, active, 1.0, axis=1)
    return features, cumulants, active


def run(horde, features, cumulants, active, part=slice(None), **options):
    if active is None:
        return horde.run(features[part], cumulants[part], **options)
    return horde.run_sparse(active[part], cumulants[part], **options)


def assert_close(found, expected, tolerance=2e-5):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_any_shape_matches_the_textbook(method, sparse, seed):
    rng = np.random.default_rng(seed)
    n_features, n_cumulants, n_discounts = rng.integers(1, [90, 12, 25])
    n_active = int(rng.integers(1, 12)) if sparse else None
    x, cumulants, active = stream(seed, 200, n_features, n_cumulants, n_active, [0.05, 1][seed % 2])
    gammas, lam = rng.uniform(0, 1, n_discounts), [0.0, 0.5, 0.9, 1.0][seed % 4]
    alpha, options = 0.03 / (n_active or n_features), {}
    if seed % 3 == 1:
        options["discounts"] = gammas * (rng.random((200, n_discounts)) > 0.1)
    if seed % 3 == 2 and method != "true_online":
        options["ratios"] = rng.choice([0.0, 1.0, 1.5], (200, n_discounts))
    horde = Horde(
        n_features, n_cumulants, gammas, lam, alpha, method=method, second_step_size=2 * alpha
    )
    discounts, ratios = options.get("discounts", np.tile(gammas, (200, 1))), options.get("ratios")
    expected, weights = textbook(
        method, x, cumulants, discounts, lam, alpha, ratios, beta=2 * alpha
    )
    assert_close(run(horde, x, cumulants, active, **options), expected)
    assert_close(horde.weights, weights)
    horde.interrupt()
    assert_close(horde.weights, weights)


@pytest.mark.parametrize("method", ["td", "true_online"])
def test_complex_discounts_and_a_gain_match_the_textbook(method):
    x, cumulants, _ = stream(0, 150, 13, 3)
    gammas = 0.9 * np.exp(1j * np.linspace(0, 2, 5))
    gains = x * np.linspace(0.002, 0.02, 13)
    horde = Horde(13, 3, gammas, 0.95, 1.0, method=method)
    expected, _ = textbook(method, x, cumulants, np.tile(gammas, (150, 1)), 0.95, 1.0, gains=gains)
    assert_close(horde.run(x, cumulants, gain=gains), expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_large_learner_matches_the_textbook_however_its_steps_are_grouped(method):
    x, cumulants, active = stream(5, 100, 301, 13, 20)
    x[:70] = np.random.default_rng(0).normal(size=(70, 301))
    gammas, done = np.linspace(0, 0.99, 19), np.arange(100) % 23 == 9
    whole, parts = (Horde(301, 13, gammas, 0.9, 1e-4, method=method) for _ in "12")
    assert batched.is_worthwhile(whole._runners[0].bank)
    found = [parts.step(x[t], cumulants[t], done=done[t]) for t in range(21)]
    assert_close(parts.weights @ x[20], found[-1])
    parts = Horde.from_state(parts.state())
    found += list(parts.run(x[21:70], cumulants[21:70], done=done[21:70]))
    assert_array_equal(found, whole.run(x[:70], cumulants[:70], done=done[:70]))
    found += list(parts.run_sparse(active[70:90], cumulants[70:90], done=done[70:90]))
    found += list(parts.run(x[90:], cumulants[90:], done=done[90:]))
    expected, weights = textbook(
        method, x, cumulants, np.outer(~done, gammas), 0.9, 1e-4, beta=1e-4
    )
    assert_close(found, expected)
    assert_close(parts.weights, weights)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("n_active", [None, 5])
@pytest.mark.parametrize("method", METHODS)
def test_each_cumulant_can_end_by_itself(method, n_active, threads):
    x, cumulants, active = stream(6, 150, 20, 5, n_active)
    done = (np.random.default_rng(0).random((150, 3)) < 0.1)[:, [0, 1, 1, 1, 2]]
    done[:40], gammas = done[:40, :1], np.array([0.5, 0.9, 1.0])
    horde = Horde(20, 5, gammas, 0.9, 0.003, method=method, threads=threads)
    found = list(run(horde, x, cumulants, active, slice(40), done=done[:40, 0]))
    step, given = (horde.step, x) if active is None else (horde.step_sparse, active)
    found += [step(given[t], cumulants[t], done=done[t]) for t in range(40, 100)]
    horde = Horde.from_state(horde.state())
    found += list(run(horde, x, cumulants, active, slice(100, None), done=done[100:]))
    for c in range(5):
        discounts = np.outer(~done[:, c], gammas)
        expected, weights = textbook(
            method, x, cumulants[:, [c]], discounts, 0.9, 0.003, beta=0.003
        )
        assert_close(np.array(found)[:, [c]], expected)
        assert_close(horde.weights[[c]], weights)


def test_an_ending_cannot_pass_for_a_discount():
    horde = Horde(1, 1, [0.5, 0.9])
    with pytest.raises(NextingError, match="done=True"):
        horde.step([1], [1], discounts=1 - False)
    with pytest.raises(NextingError, match="true or false"):
        horde.step([1], [1], done=0.5)


@pytest.mark.parametrize("n_active", [None, 6])
def test_double_precision_is_exact_over_a_long_run(n_active):
    x, cumulants, active = stream(1, 2000, 300 if n_active else 9, 2, n_active)
    gammas = np.array([0.0, 0.8, 0.99])
    horde = Horde(x.shape[1], 2, gammas, 0.9, 0.005, dtype=np.float64)
    expected, _ = textbook("td", x, cumulants, np.tile(gammas, (2000, 1)), 0.9, 0.005)
    assert_close(run(horde, x, cumulants, active), expected, 1e-12)


@pytest.mark.parametrize("n_active", [None, 5])
def test_steps_equal_a_run_whatever_is_asked_between(n_active):
    x, cumulants, active = stream(2, 150, 40, 3, n_active)
    stepped, whole = Horde(40, 3, [0.5, 0.9], 0.9, 0.002), Horde(40, 3, [0.5, 0.9], 0.9, 0.002)
    discounts, found = np.tile([0.5, 0.9], (150, 1)), []
    discounts[::7] = 0.0
    for t in range(150):
        step, features = (stepped.step, x) if active is None else (stepped.step_sparse, active)
        given = features[t].tolist() if t % 11 == 0 else features[t]
        found.append(step(given, cumulants[t], discounts=None if t % 7 else 0.0))
        assert_close(stepped.weights @ x[t], found[-1])
    assert_array_equal(found, run(whole, x, cumulants, active, discounts=discounts))


@pytest.mark.parametrize("method", METHODS)
def test_dense_and_sparse_steps_mix(method):
    x, cumulants, active = stream(3, 240, 30, 2, 4)
    x[:40] *= 0.5
    x[120:160] *= -0.7
    horde = Horde(30, 2, [0.9], 0.9, 0.01, method=method)
    parts = [(0, 40, None), (40, 120, active), (120, 170, None), (170, 240, active)]
    found = [run(horde, x, cumulants, indices, slice(a, b)) for a, b, indices in parts]
    expected, _ = textbook(method, x, cumulants, np.full((240, 1), 0.9), 0.9, 0.01, beta=0.01)
    assert_close(np.concatenate(found), expected)


def test_the_number_of_active_features_may_vary():
    x, cumulants, _ = stream(4, 100, 6, 1)
    x = (x > 0.7).astype(float)
    horde = Horde(6, 1, [0.9], 0.9, 0.05)
    found = [horde.step_sparse(np.flatnonzero(a), c) for a, c in zip(x, cumulants, strict=True)]
    assert not x.any(axis=1).all()
    assert_close(found, textbook("td", x, cumulants, np.full((100, 1), 0.9), 0.9, 0.05)[0])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("method", "target"),
    [("td", 0.5), ("true_online", 0.5), ("gtd", 0.5), ("td", 0.8), ("gtd", 0.8)],
)
def test_a_chain_reaches_its_exact_values(method, target, sparse):
    """A walk on a ring: steps until state 0, and its discounted visits, if `target` go right."""
    n, steps = 5, 200_000
    right = np.random.default_rng(0).random(steps) < 0.5
    states = np.cumsum(np.where(right, 1, -1)) % n
    arrived = states == 0
    options = {"discounts": np.column_stack([~arrived, np.full(steps, 0.8)])}
    if target != 0.5:
        options["ratios"] = np.where(right, target, 1 - target) / 0.5
    horde = Horde(n, 2, [1.0, 0.8], 0.5, method=method)
    cumulants, active = np.column_stack([np.ones(steps), arrived]), states[:, None]
    for horde.step_size in (0.01, 0.0003):
        run(horde, np.eye(n)[states], cumulants, active if sparse else None, **options)

    moves = target * np.roll(np.eye(n), 1, axis=1) + (1 - target) * np.roll(np.eye(n), -1, axis=1)
    steps_left = np.linalg.solve(np.eye(n) - moves * (np.arange(n) > 0), np.ones(n))
    visits = np.linalg.solve(np.eye(n) - 0.8 * moves, moves[:, 0])
    assert_allclose(horde.weights[0, 0], steps_left, rtol=0.03)
    assert_allclose(horde.weights[1, 1], visits, rtol=0.03)


def test_gtd_converges_on_bairds_counterexample_where_td_diverges():
    features = np.zeros((7, 8))
    features[:6, :6], features[:6, 7], features[6, 6:] = 2 * np.eye(6), 1, (1, 2)
    states = np.random.default_rng(0).integers(7, size=200_000)
    x, ratios = features[states].astype(np.float32), 7.0 * (states == 6)

    def learn(method, rounds):
        horde = Horde(8, 1, [0.99], 0.0, 0.02, method=method, second_step_size=0.05)
        horde.weights = [[[1, 1, 1, 1, 1, 1, 10, 1]]]
        for _ in range(rounds):
            horde.run(x, np.zeros((len(x), 1)), ratios=ratios)
        return np.abs(features @ horde.weights[0, 0]).max()

    with pytest.raises(NextingError, match="diverged"):
        learn("td", 1)
    assert learn("gtd", 12) < 0.05  # every true value is 0, and the largest began at 12


@pytest.mark.parametrize("n_active", [None, 5])
@pytest.mark.parametrize("step_size", [0.7, 50.0, 1e30])
def test_divergence_is_reported_and_undone(n_active, step_size):
    x, _, active = stream(5, 3000, 20, 1, n_active, turnover=1)
    truth = x @ np.linspace(1, 2, 20)
    cumulants = np.roll(truth, 1)[:, None]
    horde = Horde(20, 1, [0.0], 0.0, 0.02)
    run(horde, x, cumulants, active, slice(300))
    horde.step_size = step_size
    with pytest.raises(NextingError, match=r"diverged.*Lower step_size"):
        run(horde, x, cumulants, active, slice(300, None))
    assert np.abs(x @ horde.weights[0, 0]).max() < 100 * np.abs(truth).max()
    horde.step_size = 0.02
    assert_allclose(run(horde, x, cumulants, active)[-100:, 0, 0], truth[-100:], atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda h: h.step(np.ones(3), np.ones(2)), r"features has shape \(3,\).*\(4,\)"),
        (lambda h: h.step(np.ones((4, 1)), np.ones(2)), "features has shape"),
        (lambda h: h.step(np.ones(4), np.ones(1)), "cumulants has shape"),
        (lambda h: h.step(np.ones(4) * 1j, np.ones(2)), "real numbers"),
        (lambda h: h.step(list("abcd"), np.ones(2)), "real numbers"),
        (lambda h: h.step(np.array([0, np.nan, 0, 0]), np.ones(2)), r"features\[1\] is nan"),
        (lambda h: h.step(np.ones(4), np.array([0, np.inf])), r"cumulants\[1\] is inf"),
        (lambda h: h.step(np.ones(4), [1, 1], gain=[np.nan] * 4), "gain"),
        (lambda h: h.step(np.ones(4), [1, 1], discounts=1.5), "no larger than 1"),
        (lambda h: h.step(np.ones(4), [1, 1], discounts=np.nan), "finite"),
        (lambda h: h.step(np.ones(4), [1, 1], ratios=-1), "not negative"),
        (lambda h: h.run(np.ones((3, 4)), [[1, 1], [1, 1], [1, np.nan]]), "in step 2"),
        (lambda h: h.run(np.ones((3, 4)), np.ones((2, 2))), "cumulants has shape"),
        (lambda h: h.step_sparse([0, 4], [1, 1]), "holds 4.*from 0 to 3"),
        (lambda h: h.step_sparse([-1], [1, 1]), "holds -1"),
        (lambda h: h.step_sparse([0.5], [1, 1]), "integers"),
        (lambda h: h.step_sparse(np.ones(4, bool), [1, 1]), "integers"),
        (lambda h: h.run_sparse([[0], [1, 2]], np.ones((2, 2))), "unequal length|shape"),
        (lambda h: h.run_sparse([[0], [9]], np.ones((2, 2))), "holds 9"),
        (lambda h: setattr(h, "weights", np.full((2, 1, 4), np.nan)), "finite"),
        (lambda h: setattr(h, "step_size", -1), "not negative"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, message):
    x, cumulants, _ = stream(6, 20, 4, 2)
    horde, twin = Horde(4, 2, [0.9]), Horde(4, 2, [0.9])
    for t in range(10):
        horde.step(x[t], cumulants[t])
    with pytest.raises(NextingError, match=message):
        call(horde)
    assert_array_equal(horde.run(x[10:], cumulants[10:]), twin.run(x, cumulants)[10:])


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 0},
        {"n_features": 10**12},
        {"n_cumulants": 1.5},
        {"discounts": []},
        {"discounts": [1.1]},
        {"discounts": [np.nan]},
        {"trace_decay": 2},
        {"step_size": np.inf},
        {"method": "sarsa"},
        {"method": "gtd", "discounts": [0.5j]},
        {"dtype": int},
    ],
)
def test_bad_arguments_are_refused(change):
    with pytest.raises(NextingError, match=next(iter(change)).removeprefix("n_")):
        Horde(**{"n_features": 3, "n_cumulants": 1, "discounts": [0.5], **change})


@pytest.mark.parametrize("n_active", [None, 5])
@pytest.mark.parametrize("method", METHODS)
def test_a_saved_or_copied_horde_carries_on_exactly(method, n_active, tmp_path):
    data = stream(7, 200, 30, 3, n_active)
    horde = Horde(30, 3, [0.3, 0.9], [0.5, 0.9], 0.003, method=method)
    run(horde, *data, slice(90))
    horde.save(tmp_path / "horde.npz")
    others = [Horde.load(tmp_path / "horde.npz"), copy.deepcopy(horde)]
    expected = run(horde, *data, slice(90, None))
    for other in others:
        assert_array_equal(run(other, *data, slice(90, None)), expected)


def test_the_first_file_format_still_opens():
    """The file holds this Horde after the first 20 of these steps."""
    active, cumulants = (np.arange(40) % 3)[:, None], (np.arange(40.0) % 3)[:, None]
    expected = Horde(3, 1, [0.5], 0.9, 0.1).run_sparse(active, cumulants)[20:]
    assert_close(Horde.load(STORED).run_sparse(active[20:], cumulants[20:]), expected)


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_learned_while_frozen_or_across_a_gap(method):
    x, cumulants, _ = stream(8, 60, 5, 2)
    horde = Horde(5, 2, [0.9], method=method)
    horde.run(x, cumulants)
    weights = horde.weights
    horde.interrupt()
    assert_close(horde.step(x[0], [1e3, 1e3]), weights @ x[0])
    horde.learning = False
    assert_close(horde.run(x, cumulants), np.einsum("cdf,tf->tcd", weights, x))
    assert_array_equal(horde.weights, weights)
    assert horde.run(x[:0], cumulants[:0]).shape == (0, 2, 1)


@pytest.mark.parametrize("n_active", [None, 5])
def test_threads_change_nothing_but_the_speed(n_active):
    x, cumulants, active = stream(9, 100, 30, 7, n_active)
    single, threaded = (Horde(30, 7, [0.3, 0.6, 0.9], 0.9, 0.003, threads=n) for n in (1, 3))
    single.weights = threaded.weights = np.random.default_rng(0).normal(size=(7, 3, 30))
    with pytest.raises(NextingError, match=r"cumulants\[6\] is nan"):
        run(threaded, x, cumulants * [1, 1, 1, 1, 1, 1, np.nan], active)
    assert_close(run(threaded, x, cumulants, active), run(single, x, cumulants, active))
    threaded.interrupt()
    assert_close(copy.deepcopy(threaded).weights, single.weights)
