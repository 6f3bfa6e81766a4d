import numpy as np
import pytest

from gvf_nexting import NextingError
from gvf_nexting.evaluation.baselines import DirectRLS


def test_it_is_ridge_regression_on_each_horizons_change():
    rows = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
    features, averages = [], np.tile(rows[0], (4, 1))
    for t, row in enumerate(rows):
        deviations = np.vstack([row - rows[: t + 1].mean(axis=0), row - averages])
        averages += deviations[1:] / [[1], [4], [16], [64]]
        scaled = deviations / (rows[: t + 1].std(axis=0) + 1e-300)
        features.append(np.append(1, np.clip(scaled, -5, 5)))
    forecasts = DirectRLS(2, [1, 7]).run(rows)[-1]
    for h, forecast in zip([1, 7], forecasts, strict=True):
        x, changes = np.array(features[:-h]), rows[h:] - rows[:-h]
        weights = np.linalg.solve(x.T @ x + 10 * np.eye(11), x.T @ changes)
        assert np.allclose(forecast, rows[-1] + features[-1] @ weights)


def test_chunks_and_holes_carry_on_alike():
    rng = np.random.default_rng(1)
    rows = np.where(rng.random((300, 2)) < 0.3, np.nan, rng.normal(size=(300, 2)))
    rows[0], rows[:20, 1], rows[20] = 0, np.inf, 0
    whole, rival = DirectRLS(2, [3]).run(rows), DirectRLS(2, [3])
    assert np.isnan(whole[:20, 0, 1]).all()
    assert np.isfinite(whole[20:]).all()
    np.testing.assert_array_equal(np.vstack([rival.run(rows[:77]), rival.run(rows[77:])]), whole)


def test_too_many_columns_are_refused():
    with pytest.raises(NextingError, match="1 to 200 columns"):
        DirectRLS(201, [1])
