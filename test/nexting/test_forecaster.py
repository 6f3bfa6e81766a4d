"""The Forecaster's interface. What it achieves is in test_forecast_quality.py."""

import copy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gvf_nexting import Forecaster, NextingError


def new(horizons=(0.02, 0.2, 1.0), **options):
    return Forecaster(
        ["wave", "slow", "yaw"], 50, horizons, inputs=["u"], angles=["yaw"], **options
    )


@pytest.fixture(scope="module")
def rows():
    t = np.arange(1200)
    clean = np.column_stack([np.sin(t / 7), np.cos(t / 40), t / 20 % 6.28 - 3.14, t // 90 % 2])
    table = clean + 0.01 * np.random.default_rng(0).normal(size=clean.shape)
    table[t % 5 > 0, 1] = np.nan
    table[500, 0], table[700:760, 2] = 1e9, np.nan
    return table


def trained(rows, **options):
    forecaster = new(**options)
    forecaster.run(rows[:600])
    return forecaster


def test_forecasts_start_at_the_first_reading_as_persistence():
    forecaster = new()
    assert np.isnan(forecaster.forecast([0.1])).all()
    assert_array_equal(forecaster.step([2, np.inf, 1, 0]), [[2, np.nan, 1]] * 3)
    assert_array_equal(np.isnan(forecaster.expected_error), [[False, True, False]] * 3)


def test_step_run_and_outlook_agree(rows):
    forecaster, outlook = new(), new().outlook(rows, [0.9])
    assert_array_equal(new().run(rows), outlook.forecasts)
    for t, row in enumerate(rows):
        assert_array_equal(forecaster.step(row), outlook.forecasts[t])
        assert_array_equal(forecaster.expected_error, outlook.expected_errors[t])
        assert_array_equal(forecaster.surprise, outlook.surprise[t])
    assert np.allclose(forecaster.value([0.9]), outlook.values[-1])
    assert forecaster.steps == len(rows)


def test_any_layout_of_rows_reads_alike(rows):
    whole = np.nan_to_num(rows[:50] * 100).round()
    frozen = whole.copy()
    frozen.flags.writeable = False
    for table in (whole.tolist(), whole.astype(int), np.asfortranarray(whole), frozen):
        assert_array_equal(new().run(table), new().run(whole))
    assert new().run(rows[:0]).shape == (0, 3, 3)


def test_asking_changes_nothing(rows):
    asked = trained(rows)
    asked.forecast([0.001, 0.37, 2.0])
    asked.value([0.0, 0.999])
    assert asked.skill.shape == asked.expected_error.shape == (3, 3)
    assert_array_equal(asked.run(rows[600:]), trained(rows).run(rows[600:]))


def test_a_late_horizon_is_as_if_asked_from_the_start(rows):
    late = trained(rows, max_horizon=2)
    late.horizons = [0.37]
    assert_array_equal(late.run(rows[600:]), new([0.37], max_horizon=2).run(rows)[600:])


@pytest.mark.parametrize("discount", [0.0, 0.5, 0.9, 0.96])
def test_value_is_the_discounted_sum_of_what_then_happens(discount):
    wave = 3 + np.sin(np.arange(3400) / 12)
    values = Forecaster(["wave"], 50, [2.0]).outlook(wave[:3000, None], [discount]).values
    sums = np.correlate(wave[1:], discount ** np.arange(400))
    missed, unaided = (values[:, 0, 0] - sums)[2000:], (wave[:3000] / (1 - discount) - sums)[2000:]
    assert missed.std() + abs(missed.mean()) < 0.05 * unaided.std()


def test_skill_is_the_error_over_that_of_persistence():
    noise = np.random.default_rng(0).normal(size=(5000, 2))
    forecaster = Forecaster(["white", "walk"], 1, [1])
    forecaster.run(np.column_stack([noise[:, 0], noise[:, 1].cumsum()]))
    assert forecaster.skill[0] == pytest.approx([0.5, 1.0], abs=0.1)


@pytest.mark.parametrize("stop", [0, 1, 501, 730])
def test_a_saved_forecaster_carries_on_exactly(rows, tmp_path, stop):
    forecaster = new()
    forecaster.run(rows[:stop])
    forecaster.save(tmp_path / "model")
    others = Forecaster.load(tmp_path / "model"), copy.deepcopy(forecaster)
    expected = forecaster.outlook(rows[stop:])
    for other in others:
        for found, wanted in zip(other.outlook(rows[stop:]), expected, strict=True):
            assert_array_equal(found, wanted)


def test_the_first_file_format_still_opens():
    forecaster = Forecaster.load(Path(__file__).parents[1] / "stored" / "forecaster-1.npz")
    assert (forecaster.signals, forecaster.steps) == (["wave"], 1000)
    assert forecaster.step([np.sin(1000 / 7)]) == pytest.approx(np.sin(1010 / 7), abs=0.02)


def test_a_damaged_state_is_refused():
    state = new().state()
    state["learned"]["values"] = np.zeros(3)
    with pytest.raises(NextingError, match="damaged"):
        Forecaster.from_state(state)


def test_frozen_it_forecasts_but_does_not_learn(rows):
    frozen, untrained = trained(rows), new()
    frozen.learning = untrained.learning = False
    frozen.run(rows[600:610])
    before = frozen.state()["learned"]
    forecasts = frozen.run(rows[610:])
    for name, table in frozen.state()["learned"].items():
        if name.endswith(("weights", "covariances")):
            assert_array_equal(table, before[name])
    assert np.abs(forecasts[:-10, 1, 0] - rows[620:, 0]).mean() < 0.1
    assert_array_equal(untrained.run(rows[:400])[:, 2, 0], rows[:400, 0])


def test_frozen_it_keeps_its_skill_through_a_long_rest(rows):
    frozen = trained(rows)
    frozen.learning = False
    frozen.run(rows[599] + 1e-7 * np.random.default_rng(1).normal(size=(500, 4)))
    assert np.abs(frozen.run(rows[600:])[400:-10, 1, 0] - rows[1010:, 0]).mean() < 0.1


def test_an_interruption_is_no_surprise_and_loses_nothing(rows):
    forecaster = trained(rows)
    forecaster.interrupt()
    outlook = forecaster.outlook(rows[822:])
    assert outlook.surprise[0, 0] < 3
    assert np.abs(outlook.forecasts[100:200, 1, 0] - rows[932:1032, 0]).mean() < 0.1


def test_reset_forgets_everything(rows):
    forecaster = trained(rows)
    forecaster.reset()
    assert_array_equal(forecaster.run(rows), new().run(rows))


def test_widened_keeps_what_each_signal_learned(rows):
    forecaster = trained(rows)
    wider = forecaster.widened(["new", "yaw", "wave"], angles=["yaw"])
    assert_array_equal(wider.forecast([0.3])[:, 1:], forecaster.forecast([0.3])[:, [2, 0]])
    assert np.isfinite(wider.run(rows[600:, [3, 2, 0]])).all()


def test_a_signal_is_forecast_among_hundreds_exactly_as_among_a_few():
    waves = np.sin(np.arange(120)[:, None] / np.linspace(2, 9, 288))
    few, many = (
        Forecaster([str(s) for s in range(n)], 1, [5]).run(waves[:, :n]) for n in (32, 288)
    )
    assert_array_equal(many[..., :32], few)


@pytest.mark.parametrize("n_signals", [33, 300])
def test_many_signals_are_all_forecast(n_signals):
    waves = np.sin(np.arange(500)[:, None] / np.linspace(4, 9, n_signals))
    forecasts = Forecaster([str(s) for s in range(n_signals)], 1, [5]).run(waves)
    assert np.abs(forecasts[400:-5, 0] - waves[405:]).mean(axis=0).max() < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Forecaster([], 50, [1]), "at least one signal"),
        (lambda: Forecaster("gyro", 50, [1]), "list of names"),
        (lambda: Forecaster(["a"], 50, [1], inputs=["a"]), '"a" is named twice'),
        (lambda: Forecaster(["a"], 50, [1], angles=["b"]), 'angle "b"'),
        (lambda: Forecaster([str(s) for s in range(2001)], 50, [1]), "limit of 2,000"),
        (lambda: Forecaster(["a"], 0, [1]), "rate must be"),
        (lambda: Forecaster(["a"], 1000, [1e4]), "1,000,000 steps"),
        (lambda: new([-1]), "positive times"),
        (lambda: new([1], max_horizon=0.5), "past max_horizon"),
        (lambda: new().forecast([2.1]), "past max_horizon, 2 s"),
        (lambda: new().value([1.0]), "smaller than 1"),
        (lambda: new().value([-0.5]), "from 0"),
        (lambda: new().step([1, 2, 3]), r"shape \(4,\)"),
        (lambda: new().run([1, 2, 3, 4]), r"shape \(steps, 4\)"),
        (lambda: new().step(["a", 2, 3, 4]), "numbers"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(NextingError, match=message):
        call()


def test_a_learner_that_diverges_starts_again(rows):
    state = trained(rows).state()
    for name, table in state["learned"].items():
        if name.endswith(("weights", "covariances")):
            table[...] = np.inf
    forecasts = Forecaster.from_state(state).run(rows[600:])
    assert np.isfinite(forecasts).all()
    assert np.abs(forecasts[400:-10, 1, 0] - rows[1010:, 0]).mean() < 0.1


def test_threads_give_the_numbers_of_single_steps_to_the_last_bit():
    random = np.random.default_rng(1)
    table = np.cumsum(random.normal(size=(9000, 13)), axis=0)
    table[random.random(table.shape) < np.linspace(0, 0.9, 13)] = np.nan
    names = [f"s{i}" for i in range(12)]
    threaded, stepped = (Forecaster(names, 50, [0.02, 0.5], inputs=["u"]) for _ in range(2))
    threaded.run(table[:7])
    expected = [stepped.step(row) for row in table]
    assert_array_equal(threaded.run(table[7:]), expected[7:])
    assert_array_equal(threaded.step(table[0]), stepped.step(table[0]))
