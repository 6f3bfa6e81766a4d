import numpy as np
import pytest

from gvf_nexting.evaluation.returns import ReturnScorer
from gvf_nexting.evaluation.scores import Scorer
from gvf_nexting.nexting.questions import Question


def wrap(angle):
    return np.angle(np.exp(1j * angle))


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_a_plain_loop_however_the_rows_are_cut(seed):
    random = np.random.default_rng(seed)
    steps, lags, is_angle = int(random.integers(100, 300)), [1, 4, 11], [False, True]
    rows = random.uniform(-3, 3, (steps, 2))
    rows[random.random(rows.shape) < 0.4] = np.nan
    forecasts, widths, rival = random.uniform(-3, 3, (3, steps, 3, 2))
    cuts = [0, *np.sort(random.choice(np.arange(1, steps), 6, replace=False)), steps]
    gap = cuts[4]

    scorer = Scorer(lags, is_angle, steps)
    for part in map(slice, cuts, cuts[1:]):
        if part.start == gap:
            scorer.interrupt()
        scorer.add(rows[part], forecasts[part], widths[part], rival[part])

    expected = np.zeros((5, 3, 2))
    for h, s in np.ndindex(3, 2):
        for t in range(-(-steps // 5), steps - lags[h]):
            past = rows[gap if t >= gap else 0 : t + 1, s]
            past, outcome = past[~np.isnan(past)], rows[t + lags[h], s]
            if len(past) and not np.isnan(outcome) and not t < gap <= t + lags[h]:
                errors = outcome - np.array([forecasts[t, h, s], past[-1], rival[t, h, s]])
                errors = wrap(errors) if is_angle[s] else errors
                expected[:, h, s] += [1, *errors**2, abs(errors[0]) <= widths[t, h, s]]
    np.testing.assert_allclose(scorer.totals, expected)
    assert scorer.variances[0] == pytest.approx(np.nanvar(rows[-(-steps // 5) :, 0]))


def test_answers_are_scored_against_the_returns_that_followed():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 2))
    rows[1:][random.random(2999) < 0.7, 0] = np.nan
    rows[-1, 1] = 2.0  # so that every return is known
    answers = random.normal(size=3000)
    question = Question("speed", time_scale=0.5, until="bump", above=1.5)
    scorer = ReturnScorer(question, ["speed", "bump"], rate=10.0, first_scored_step=600)
    for start in range(0, 3000, 70):
        scorer.add(
            rows[start : start + 70],
            answers[start : start + 70],
            np.ones(len(rows))[start : start + 70],
        )
    scorer.interrupt()

    speeds, returns = rows[:, 0].copy(), np.zeros(3000)
    for t in range(1, 3000):
        speeds[t] = speeds[t - 1] if np.isnan(speeds[t]) else speeds[t]
    for t in range(2998, -1, -1):
        returns[t] = speeds[t + 1] + (rows[t + 1, 1] <= 1.5) * 0.8 * returns[t + 1]
    assert (scorer.scored, scorer.expected_error) == (2399, 1)
    assert scorer.coverage == pytest.approx(
        np.mean(abs(answers - returns)[600:-1] < 1.645), abs=1e-3
    )
    assert scorer.mse == pytest.approx(np.mean((answers - returns)[600:-1] ** 2), rel=1e-4)
    assert scorer.constant_mse == pytest.approx(returns[600:-1].var(), rel=1e-4)
