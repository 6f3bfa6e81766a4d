"""Files of every format version open whole, and carry on as the release that wrote them did."""

from pathlib import Path

import numpy as np
import pytest

from gvf_nexting import Forecaster, Horde, NextingError, Questions
from gvf_nexting.common import storage

STORED = Path(__file__).parents[1] / "stored"


def carry_on(learner):
    t = np.arange(1000, 1040)[:, None]
    if isinstance(learner, Horde):
        return learner.run_sparse(t % 3, np.tile(t % 3, learner.n_cumulants))[[0, -1]].ravel()
    return learner.run(np.sin(t / 7))[[0, -1]].ravel()


@pytest.mark.parametrize(
    ("kind", "name", "expected"),  # as release 0.1.0 carried on
    [
        (Forecaster, "forecaster", [-0.226089, -0.818135]),
        (Horde, "horde", [1.18649, 2.2019]),
        (Horde, "horde-threaded", [1.18649, 0.52906, 2.2019, 2.03397]),
        (Questions, "questions", [-2.88772, 1.03909, -6.2897, 1.41619]),
    ],
)
def test_a_stored_learner_carries_on(kind, name, expected):
    newest = kind.load(STORED / f"{name}-{kind.VERSION}.npz")
    for version in range(1, kind.VERSION + 1):
        learner = kind.load(STORED / f"{name}-{version}.npz")
        np.testing.assert_equal(as_bytes(learner.state()), as_bytes(newest.state()))
        np.testing.assert_allclose(carry_on(learner), expected, rtol=1e-4)


def test_the_first_forecaster_keeps_every_weight():
    stored = storage.load(STORED / "forecaster-1.npz", "forecaster", 1)["learned"]
    learned = Forecaster.load(STORED / "forecaster-1.npz").state()["learned"]
    names = [name for name in stored if name.endswith(("weights", "covariances"))]
    assert len(names) == 8
    for name in names:
        np.testing.assert_array_equal(learned[name], stored[name])


def test_a_first_forecaster_of_257_signals_keeps_its_weights_and_gains_features():
    path, t = STORED / "forecaster-large-1.npz", np.arange(1000, 1040)[:, None]
    stored, forecaster = storage.load(path, "forecaster", 1)["learned"], Forecaster.load(path)
    forecaster = Forecaster.from_state(forecaster.state())
    learned = forecaster.state()["learned"]
    assert learned["learners0.weights"].shape[1] == 48
    np.testing.assert_array_equal(learned["learners0.weights"][:, :16], stored["learners0.weights"])
    np.testing.assert_array_equal(learned["joint.weights"], stored["joint.weights"])
    forecasts = forecaster.run(np.pad(np.sin(t / 7), ((0, 0), (0, 256))))
    assert forecasts[0, 0, 0] == pytest.approx(-0.228843, rel=1e-4)  # as release 0.1.0 went on
    np.testing.assert_allclose(forecasts[:, 0, :1], np.sin((t + 10) / 7), atol=0.03)


def as_bytes(state):
    """NaN in a record is unequal to itself."""
    if isinstance(state, dict):
        return {key: as_bytes(value) for key, value in state.items()}
    if isinstance(state, list):
        return [as_bytes(item) for item in state]
    return (state.dtype, state.tobytes()) if isinstance(state, np.ndarray) else state


def test_a_state_from_a_later_release_is_refused():
    state = Horde(1, 1, [0.5]).state() | {"version": Horde.VERSION + 1}
    with pytest.raises(NextingError, match=r"saved Horde has format version.*upgrade"):
        Horde.from_state(state)
