import numpy as np

from gvf_nexting.nexting.td.gain import new_covariances, update_gain

N, MEMORY, RIDGE = 16, 50.0, 2.0


def test_gains_match_the_inverse_of_the_information_matrix():
    rng = np.random.default_rng(0)
    covariance, information = new_covariances(1, N, RIDGE, np.float32)[0], RIDGE * np.eye(N)
    gain = np.zeros(N, np.float32)
    for turn in range(500):
        x, noise = rng.normal(size=N).astype(np.float32), rng.uniform(0.5, 2)
        leverage = update_gain(covariance, x, gain, noise, MEMORY, RIDGE, turn)
        assert np.isclose(leverage, gain @ x, atol=1e-5)
        information += np.outer(x, x) / noise
        assert np.allclose(gain, np.linalg.solve(information, x) / noise, atol=1e-4)
        information[turn % N, turn % N] += N * RIDGE / MEMORY
        information /= 1 + 1 / MEMORY


def test_features_that_never_vary_do_not_wind_it_up():
    covariance, gain = new_covariances(1, N, RIDGE, np.float32)[0], np.zeros(N, np.float32)
    for turn in range(20_000):
        update_gain(covariance, np.ones(N, np.float32), gain, 1.0, MEMORY, RIDGE, turn)
    spectrum = np.linalg.eigvalsh(covariance[:N])
    assert 0 < spectrum[0] < spectrum[-1] < 1.5 / RIDGE
