"""Accuracy, uncertainty and recovery, on small cases. The benchmarks have the full ones."""

import numpy as np
import pytest

from gvf_nexting import Forecaster
from gvf_nexting.evaluation.baselines import DirectRLS
from gvf_nexting.nexting.forecaster import INTERVAL_90, SURPRISE_ALARM

HORIZONS = [1, 3, 10, 30, 100]
T = np.arange(6000)


def new(n_signals, horizons=HORIZONS, **options):
    return Forecaster([str(s) for s in range(n_signals)], 1, horizons, **options)


def noise(size, columns=1):
    return size * np.random.default_rng(0).normal(size=(len(T), columns))


def waves():
    return np.column_stack([np.sin(T / 7) + 0.4 * np.sin(T / 3.1), np.cos(T / 7)]) + noise(0.05, 2)


def errors(rows, forecasts, horizons=HORIZONS, first=None):
    first = len(rows) // 5 if first is None else first
    misses = (rows[first + h :] - forecasts[first:-h, j] for j, h in enumerate(horizons))
    return np.array([np.nanmean(miss**2, axis=0) for miss in misses])


def relative(rows, forecasts, horizons=HORIZONS):
    """Per horizon: the geometric mean over signals of the error over persistence's."""
    persistence = np.repeat(rows[:, None], len(horizons), axis=1)
    ratios = errors(rows, forecasts, horizons) / errors(rows, persistence, horizons)
    return np.exp(np.log(ratios).mean(axis=1))


@pytest.mark.parametrize(
    ("file", "columns", "rival"),
    [
        ("pendulum_csv/data_measured.csv", [1, 2, 3], [0.34, 0.31, 0.31, 0.35, 0.49]),
        (
            "px4_sample/sample_sensor_combined_0.csv",
            [1, 2, 3, 6, 7, 8, 11, 12, 13],
            [1.68, 2.44, 4.10, 7.39, 13.62],
        ),
    ],
)
def test_real_robots_beat_the_rival_with_honest_intervals(shared_data, file, columns, rival):
    path = shared_data / "recordings" / file
    rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns, max_rows=8000)
    direct = relative(rows, DirectRLS(len(columns), HORIZONS).run(rows))
    assert direct == pytest.approx(rival, abs=0.006)
    outlook = new(len(columns)).outlook(rows)
    own = relative(rows, outlook.forecasts)
    still = np.repeat(rows[:, None], len(HORIZONS), axis=1)
    assert (errors(rows, outlook.forecasts) < 1.05 * errors(rows, still)).all()
    assert np.exp(np.log(own / direct).mean()) < 0.7
    for j, h in enumerate(HORIZONS):
        misses = np.abs(rows[1600 + h :] - outlook.forecasts[1600:-h, j])
        assert 0.85 < np.mean(misses <= INTERVAL_90 * outlook.expected_errors[1600:-h, j]) < 0.95


def test_a_random_walk_is_not_made_worse_and_white_noise_is_halved():
    walk, white = noise(1, 4).cumsum(axis=0), noise(1, 4)
    assert relative(walk, new(4).run(walk)).max() < 1.05
    assert relative(white, new(4).run(white)).max() < 0.55


def test_a_period_that_falls_on_a_horizon_bin_does_not_spoil_its_neighbours():
    rows, horizons = np.sin(2 * np.pi * T / 50)[:, None], [70, 90]
    assert relative(rows, new(1, horizons).run(rows), horizons).max() < 0.01


def test_an_input_tells_what_is_coming():
    command = np.repeat(noise(1)[:150], 40, axis=0)
    speed = np.roll(command, 3) + noise(0.01)
    alone = errors(speed, new(1, [3]).run(speed), [3])
    helped = errors(speed, new(1, [3], inputs=["u"]).run(np.hstack([speed, command])), [3])
    assert helped < 0.3 * alone


def test_an_angle_is_forecast_across_its_wrap():
    yaw = np.angle(np.exp(1j * (T[:, None] / 20 + noise(0.001))))
    forecasts = new(1, [30], angles=["0"]).run(yaw)[3000:-30, 0]
    assert np.abs(forecasts).max() <= np.pi
    assert np.abs(np.angle(np.exp(1j * (forecasts - yaw[3030:])))).max() < 0.05


@pytest.mark.parametrize("period", [1, 2, 10])
def test_a_slow_topic_with_lost_readings_is_forecast_between_them(period):
    truth = np.sin(T / 80)[:, None]
    heard = (T % period == 0) & (np.random.default_rng(1).random(len(T)) > 0.05)
    forecasts = new(1, [4, 25]).run(np.where(heard[:, None], truth, np.nan))
    unaided = errors(truth, np.repeat(truth[:, None], 2, axis=1), [4, 25])
    assert (errors(truth, forecasts, [4, 25]) < 0.02 * unaided).all()


@pytest.mark.parametrize(
    ("span", "spoil", "unit"),
    [
        (slice(1000, 2500), lambda y: np.nan, 1),
        (slice(2499, 2500), lambda y: -np.inf, 1),
        (slice(2499, 2500), lambda y: 1e12, 1),
        (slice(0, 1), lambda y: 1e12, 1),
        (slice(2490, 2500), lambda y: 1e308 * np.sign(np.sin(T[:10])), 1),
        (slice(500, 2500), lambda y: y[0], 1),
        (slice(0, 2500), lambda y: 0, 1),
        (slice(2500, None), lambda y: y + 1e6, 1),
        (slice(2500, None), lambda y: y * 1e5, 1e5),
        (slice(2500, None), lambda y: y * 1e-6, 1e-6),
    ],
)
def test_a_fault_stays_in_its_signal_and_passes(span, spoil, unit):
    clean, spoilt = waves(), waves()
    spoilt[span, 0] = spoil(clean[span, 0])
    outlook = new(2).outlook(spoilt, [0.9])
    assert all(np.isfinite(part).all() for part in outlook)
    reference = errors(clean, new(2).run(clean), first=4500)
    ratios = errors(spoilt, outlook.forecasts, first=4500) / reference
    assert ratios[:, 0].max() / unit**2 < 2
    assert ratios[:, 1].max() < 1.25


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e5, 0), (1, 1e6)])
def test_units_and_offsets_do_not_matter(unit, offset):
    rows = waves()[:1500]
    forecasts = (new(2).run(rows * unit + offset) - offset) / unit
    assert np.allclose(forecasts, new(2).run(rows), atol=0.01)


@pytest.mark.parametrize(
    ("span", "spoil"),
    [
        (slice(3000, 3002), lambda y: y + 1),
        (slice(3000, 3001), lambda y: 1e12),
        (slice(3000, None), lambda y: y + 1),
        (slice(3000, None), lambda y: y[0]),
    ],
)
def test_surprise_rises_at_a_fault_and_settles(span, spoil):
    rows = waves()
    rows[span, 0] = spoil(rows[span, 0])
    alarms = new(2).outlook(rows).surprise > SURPRISE_ALARM
    assert alarms[3000:3005, 0].any()
    assert not alarms[:3000].any()
    assert not alarms[3100:].any()


def test_a_long_rest_leaves_no_denormals_to_slow_it_down():
    forecaster = new(2)
    forecaster.run(waves()[:1000])
    forecaster.run(np.ones((60_000, 2)))
    for name, table in forecaster.state()["learned"].items():
        for part in [table[field] for field in table.dtype.names or ()] or [table]:
            if part.dtype.kind in "fc":
                assert not ((part != 0) & (np.abs(part) < np.finfo(part.dtype).tiny)).any(), name


def test_a_signal_that_wakes_up_is_forecast_as_persistence_at_first():
    rows = waves()[:1020] * np.where(T[:1020, None] < 1000, 1e-6, 1)
    assert (new(2, [30]).run(rows)[1001:, 0] == rows[1001:]).all()


def coverage(rows, outlook, horizons):
    found = [
        np.abs(rows[1200 + h :] - outlook.forecasts[1200:-h, j])
        <= INTERVAL_90 * outlook.expected_errors[1200:-h, j]
        for j, h in enumerate(horizons)
    ]
    return np.array([inside.mean() for inside in found])


@pytest.mark.parametrize("hertz", [4, 7.3, 12, 20, 25, 37])
def test_steady_vibration_is_forecast_at_any_horizon_with_honest_intervals(hertz):
    rows, horizons = (
        np.sin(2 * np.pi * hertz * T / 100 + 0.3)[:, None] + noise(0.01),
        [2, 10, 50, 100],
    )
    outlook = new(1, horizons).outlook(rows)
    assert relative(rows, outlook.forecasts, horizons).max() < 1.02
    assert coverage(rows, outlook, horizons) == pytest.approx(0.9, abs=0.09)


@pytest.mark.parametrize(
    "rows", [0.37 * T[:, None] + noise(0.1), (40 + noise(1)).cumsum(axis=0) // 1 % 65536]
)
def test_intervals_hold_on_a_ramp_and_on_an_encoder_that_wraps(rows):
    assert coverage(rows, new(1).outlook(rows), HORIZONS) == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize(("low", "turn"), [(-180, 360), (0, 360), (0, 2 * np.pi)])
def test_an_angle_wraps_in_the_range_of_its_readings(low, turn):
    rows = (T[:, None] / 130 + noise(0.0002)) % 1 * turn + low
    outlook = new(1, [30], angles=["0"]).outlook(rows)
    forecasts = outlook.forecasts[3000:-30, 0]
    assert low <= forecasts.min() and forecasts.max() <= low + turn
    assert np.abs(((forecasts - rows[3030:]) / turn + 0.5) % 1 - 0.5).max() < 0.01
    assert outlook.surprise[1000:].max() < SURPRISE_ALARM


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_new_command_to_a_parked_servo_makes_the_expected_error_large_at_once(has_moved):
    servo = new(1, [30], inputs=["goal"])
    if has_moved:
        goals = np.repeat(noise(0.5)[:40], 50, axis=0)
        servo.run(np.hstack([np.roll(goals, 5) + noise(0.002)[:2000], goals]))
    servo.run(np.tile(np.hstack([noise(0.002), noise(0)]), (2, 1)))
    assert servo.expected_error < 0.01
    forecast, expected = servo.what_if([[0.5]], expected_error=True)
    assert abs(forecast - 0.5) < 3 * expected
    assert abs(servo.step([0.0, 0.5]) - 0.5) < 3 * servo.expected_error


def test_a_forecast_that_has_won_nothing_stays_near_persistence():
    walks = noise(1, 12)[:600].cumsum(axis=0)
    ratios = errors(walks, new(12, [30]).run(walks), [30]) / errors(walks, walks[:, None], [30])
    assert ratios.mean() < 1.05
