"""Forecasts for plans of commands, on small machines whose true responses are known."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gvf_nexting import INTERVAL_90, Forecaster, NextingError
from gvf_nexting.evaluation.arx import ARX
from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.what_if.hold import HoldGVFs

HORIZONS = [1, 3, 10, 30]


def steps(n_rows, hold=40, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(-1, 1, n_rows)[np.cumsum(random.random(n_rows) < 1 / hold)]


def motor(commands, dead=0, limit=np.inf, noise=0.002, gain=1.0):
    """Rows of (speed, command). The speed closes a tenth of its gap in each step, up to a limit."""
    speeds, late = np.zeros(len(commands)), np.pad(commands * gain, (dead, 0))
    for t in range(1, len(speeds)):
        speeds[t] = speeds[t - 1] + np.clip(0.1 * (late[t - 1] - speeds[t - 1]), -limit, limit)
    speeds += noise * np.random.default_rng(1).normal(size=len(speeds))
    return np.column_stack([speeds, commands])


def new(**options):
    return Forecaster(["speed"], 1, HORIZONS, inputs=["u"], **options)


def trained(rows):
    forecaster = new()
    forecaster.run(rows)
    return forecaster


def misses(forecaster, rows, first, heard=None):
    """(origins, horizons): errors and expected errors, told the commands that really followed."""
    heard, found = rows if heard is None else heard, []
    forecaster.run(heard[:first])
    for t in range(first, len(rows) - 40, 7):
        forecaster.run(heard[t : t + 7])
        forecasts, errors = forecaster.what_if(rows[t + 7 : t + 37, 1:], expected_error=True)
        found.append([forecasts[:, 0] - rows[t + 6 + np.array(HORIZONS), 0], errors[:, 0]])
    return np.transpose(found, (1, 0, 2))


def rms(errors):
    return np.sqrt(np.mean(errors**2, axis=0))


@pytest.fixture(scope="module")
def warm():
    return trained(motor(steps(1500), dead=4))


def test_a_plan_acts_from_the_row_after_its_own_and_is_then_held():
    forecaster, horizons = trained(motor(steps(1500), noise=1e-4)), np.array([1, 2, 3, 4.5, 17, 60])
    plans = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 0.5]])[..., None]
    base, raised = forecaster.what_if(plans, horizons)[..., 0]
    assert_allclose(raised[:3], base[:3], atol=1e-6)
    assert_allclose(raised - base, 0.5 * (1 - 0.9 ** np.maximum(horizons - 3, 0)), atol=0.01)


def test_a_batch_is_its_plans_one_by_one(warm):
    plans = np.random.default_rng(2).uniform(-1, 1, (37, 12, 1))
    forecasts, errors = warm.what_if(plans, expected_error=True)
    assert forecasts.shape == errors.shape == (37, 4, 1)
    assert_allclose(forecasts, [warm.what_if(plan) for plan in plans], atol=1e-5)
    assert warm.what_if(plans[:0]).shape == (0, 4, 1)


def test_asking_changes_nothing_and_steps_are_a_run(warm):
    rows, asked, left = motor(steps(100, seed=3)), copy.deepcopy(warm), copy.deepcopy(warm)
    for row in rows:
        asked.step(row)
        asked.what_if(np.full((20, 5, 1), 1e9), [0.5, 60], expected_error=True)
    left.run(rows)
    assert_array_equal(asked.what_if([[1.0]]), left.what_if([[1.0]]))
    assert_array_equal(asked.run(rows), left.run(rows))


@pytest.mark.parametrize("first", [75, 1045, 1100])  # in mid-block, and while rows are replayed
def test_a_copy_carries_on_exactly(first):
    rows = motor(steps(first + 400), dead=2, limit=0.04)
    original = trained(rows[:first])
    copied = copy.deepcopy(original)
    for forecaster in original, copied:
        forecaster.run(rows[first:])
    np.testing.assert_equal(
        *(each.state()["what_if"]["0.nonlinear.sums"] for each in (original, copied))
    )
    assert_array_equal(*(each.what_if([[1.0]], expected_error=True) for each in (original, copied)))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_offsets_do_not_matter(unit):
    rows = motor(steps(2000), dead=2, limit=0.04)
    plain, scaled = trained(rows), trained(unit * (rows + 1000))
    found = scaled.what_if([[unit * 1000.5]]) / unit - 1000
    assert_allclose(found, plain.what_if([[0.5]]), atol=0.02)


def test_many_plans_of_a_nonlinear_machine_are_its_plans_one_by_one():
    forecaster = trained(motor(steps(2000), limit=0.03))
    plans, now = np.linspace(-1, 1, 21)[:, None, None], forecaster.forecast([1e-9])[0, 0]
    forecasts = forecaster.what_if(plans, [10.5])
    assert_allclose(forecasts, [forecaster.what_if(plan, [10.5]) for plan in plans], atol=1e-5)
    assert np.abs(forecasts - now).max() == pytest.approx(10.5 * 0.03, rel=0.25)


def test_it_beats_arx_on_dead_time_and_saturation_with_honest_intervals():
    rows = motor(steps(5000), dead=12, limit=0.04)
    errors, expected = misses(new(), rows, 3000)
    plans = np.lib.stride_tricks.sliding_window_view(rows[1:, 1], 30)[..., None]
    rival = ARX(1, 1).run(rows[: len(plans)], plans, HORIZONS)[3000:, -1, 0] - rows[3030:, 0]
    assert rms(errors[:, -1]) < 0.5 * rms(rival)
    assert 0.84 < np.mean(np.abs(errors) <= INTERVAL_90 * expected) < 0.96


@pytest.mark.parametrize(("every", "lost"), [(1, 0.2), (5, 0.0)])
def test_slow_commands_and_slow_or_lost_readings(every, lost):
    rows, t = motor(np.repeat(steps(1000, hold=8), 5), dead=3), np.arange(5000)
    heard = rows.copy()
    heard[t % 5 > 0, 1] = np.nan
    heard[(t % every > 0) | (np.random.default_rng(4).random(5000) < lost), 0] = np.nan
    errors, _ = misses(new(), rows, 3000, heard)
    is_read, unaided = np.arange(3006, 4966, 7) % every == 0, rms(rows[10:, 0] - rows[:-10, 0])
    assert (rms(errors[is_read])[2:] < (0.1 if lost else 0.03) * unaided).all()
    assert (rms(errors)[2:] < 0.11 * unaided).all()  # what happens between readings is never seen


def test_taught_under_feedback_it_knows_what_a_command_causes():
    random, goals, rows = np.random.default_rng(5), steps(6000, hold=100), np.zeros((6000, 2))
    speed = integral = 0.0
    for t, goal in enumerate(goals):
        read = speed + 0.01 * random.normal()
        integral += 0.05 * (goal - read)
        rows[t] = read, 0.8 * (goal - read) + integral
        speed += 0.1 * (rows[t - 3, 1] - speed) + 0.01 * random.normal()
    base, raised = trained(rows).what_if([[[0.0]], [[1.0]]], [10, 30])[..., 0]
    assert raised - base == pytest.approx(1 - 0.9 ** np.array([6, 26]), rel=0.1)


def test_it_follows_a_machine_whose_gain_doubles():
    rows = motor(steps(4000), dead=4, gain=np.where(np.arange(4000) < 3000, 1, 2))
    base, raised = trained(rows).what_if([[[0.0]], [[0.5]]], [30])[:, 0, 0]
    assert raised - base == pytest.approx(1 - 0.9**25, rel=0.1)


def test_a_rollout_that_runs_away_does_not_take_the_answer_with_it(warm):
    state = warm.state()
    state["what_if"]["0.linear.weights"][0, 1] = 1.0  # the speed would double at every step
    state["what_if"]["0.stack.weights"][...] = np.eye(6)[0]
    found = Forecaster.from_state(state).what_if([[0.5]], [30])
    assert_allclose(found, warm.what_if([[0.5]], [30]), atol=0.2)


def test_a_long_rest_a_glitch_and_a_gap_leave_what_it_learned(warm):
    forecaster, rest = copy.deepcopy(warm), motor(np.zeros(20_000))
    rest[100, 0] = 1e12
    forecaster.interrupt()
    forecaster.run(rest)
    assert forecaster.what_if([[0.5]], [30])[0, 0] == pytest.approx(0.5 * (1 - 0.9**25), rel=0.1)


def test_the_hold_gvfs_are_those_of_plain_lstd():
    random = np.random.default_rng(6)
    x, changes = random.normal(size=(321, 5)), random.normal(size=(320, 3))
    x[:, 0], effects = 1.0, random.normal(size=(5, 2))
    gvfs, gram = HoldGVFs(effects, 1, 60), x[:-1].T @ x[:-1]
    for first in range(0, 320, 32):
        gvfs.add_rows(1.0, x[first : first + 32], changes[first : first + 32], np.zeros(33))
    gvfs.solve(np.linalg.inv(gram), x[-1])
    for d, gamma in enumerate(spread_discounts(60, gvfs.values.shape[-1])):
        trace, matrix, vector = 0, 0, 0
        for t, change in enumerate(changes):
            trace = gamma * trace + x[t]
            matrix += np.outer(trace, x[t] - gamma * (x[t + 1] - effects @ change[1:]))
            vector += trace * change[0]
        assert_allclose(gvfs.values[:, 0, 0, d], np.linalg.solve(matrix, vector), atol=5e-3)


def test_an_older_forecaster_gains_inputs():
    rows, alone = motor(steps(2500)), Forecaster(["speed"], 1, HORIZONS)
    alone.run(rows[:1000, :1])
    wider = alone.widened(["speed"], inputs=["u"])
    assert_allclose(wider.what_if([[1.0]]), alone.forecast(HORIZONS))
    assert (rms(misses(wider, rows[1000:], 1000)[0]) < 0.01).all()


def test_each_of_many_signals_and_angles_follows_its_command():
    turned = np.cumsum(motor(steps(2000) + 0.5)[:, 0]) / 10
    rows = np.column_stack(
        [np.tile(motor(steps(2000) + 0.5), 10)[:, ::2], turned, steps(2000) + 0.5]
    )
    rows[:, :10] += 0.002 * np.random.default_rng(7).normal(size=(2000, 10))
    rows[:, 10] = np.angle(np.exp(1j * turned))
    forecaster = Forecaster(list("abcdefghijk"), 1, [30], inputs=["u"], angles=["k"])
    forecaster.run(rows)
    base, raised = forecaster.what_if([[[0.0]], [[1.0]]])[:, 0]
    assert raised[:10] - base[:10] == pytest.approx(np.full(10, 1 - 0.9**29), rel=0.05)
    assert (raised[10] - base[10]) % (2 * np.pi) == pytest.approx(1.95, rel=0.05)
    assert max(abs(base[10]), abs(raised[10])) <= np.pi


def test_it_finds_the_command_that_matters_among_many_and_saves_that_choice():
    commands = np.column_stack([steps(2500, seed=seed) for seed in range(20)])
    forecaster = Forecaster(["speed"], 1, [30], inputs=[f"u{i}" for i in range(20)])
    forecaster.run(np.column_stack([motor(commands[:, 13], dead=2)[:, 0], commands]))
    found = copy.deepcopy(forecaster).what_if(np.eye(21, 20)[:, None])[:, 0, 0]
    assert_allclose(found[:-1] - found[-1], np.eye(20)[13] * (1 - 0.9**27), atol=0.05)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ([1.0, 2.0], r"plan for u has shape \(2,\); it must have shape \(steps, 1\) or"),
        (np.zeros((5, 2)), r"shape \(steps, 1\)"),
        (np.zeros((0, 1)), "no steps"),
        ([[0.0], [np.nan]], 'nan for "u" at step 1'),
        ([[[np.inf]]], 'inf for "u" at step 0'),
        ([["go"]], "real numbers"),
    ],
)
def test_a_bad_plan_is_named(warm, plan, message):
    with pytest.raises(NextingError, match=message):
        warm.what_if(plan)


def test_what_if_needs_inputs_and_a_horizon_within_reach(warm):
    with pytest.raises(NextingError, match="needs commands"):
        Forecaster(["speed"], 1, [1]).what_if([[0.0]])
    with pytest.raises(NextingError, match="past max_horizon"):
        warm.what_if([[0.0]], [61])
