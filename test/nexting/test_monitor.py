from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from gvf_nexting import Monitor, NextingError

RATE, ONSET = 50.0, 6000
SIGNALS, INPUTS = ["speed", "turn", "gyro", "place", "noise"], ["cmd_v", "cmd_w"]
SPEED, TURN, GYRO, PLACE, NOISE = range(5)


def drive(steps=10_000, seed=0):
    """A robot that follows steps in its commands late and slowly."""
    rng = np.random.default_rng(seed)
    commands = np.repeat(rng.uniform([0.2, -1], 1, (steps // 125 + 1, 2)), 125, axis=0)[:steps]
    speed, turn = lfilter([0, 0, 0, 0.2], [1, -0.8], commands.T)
    signals = np.column_stack([speed, turn, turn, np.cumsum(speed) / RATE, 0 * speed])
    signals += rng.normal(size=signals.shape) * [0.01, 0.01, 0.01, 0, 1]
    return np.hstack([signals, commands])


def watch(rows):
    monitor = Monitor(SIGNALS, RATE, INPUTS)
    return monitor, monitor.run(rows)


@pytest.mark.parametrize("seed", range(3))
def test_commanded_motion_is_no_alarm(seed):
    monitor, alarms = watch(drive(30_000, seed))
    assert not alarms.any()
    assert monitor.events == []


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("shift", lambda gyro: gyro + 0.3),
        ("stuck", lambda gyro: gyro[0]),
        ("stuck", lambda gyro: 0.0),
        ("silent", lambda gyro: np.nan),
    ],
)
def test_an_alarm_names_its_fault_and_lasts_as_long(kind, spoil):
    rows, end = drive(40_000), 36_000  # ten minutes of it
    rows[ONSET:end, GYRO] = spoil(rows[ONSET:end, GYRO])
    monitor, alarms = watch(rows)
    (event,) = monitor.events
    assert (event.signals[0], event.kind) == ("gyro", kind)
    assert 0 <= event.start - ONSET / RATE < 1.5
    assert 0 <= event.end - end / RATE < 30
    assert event.size > 1
    assert alarms[ONSET + 75 : end, GYRO].all()


@pytest.mark.parametrize("seconds", [60, 600])
def test_a_drift_is_not_learned_away(seconds):
    rows = drive(ONSET + int(seconds * RATE))
    rows[ONSET:, GYRO] += np.linspace(0, 0.2, len(rows) - ONSET)
    monitor, alarms = watch(rows)
    assert (monitor.events[0].signals[0], monitor.events[0].kind) == ("gyro", "drift")
    assert monitor.events[-1].end is None
    assert alarms[-500:, GYRO].all()


def test_every_jolt_is_a_brief_event():
    rows, jolts = drive(20_000), range(ONSET, 20_000, 1500)
    rows[jolts, NOISE] += 50
    events = watch(rows)[0].events
    assert [(e.signals, e.start, e.kind) for e in events] == [
        (("noise",), step / RATE, "jump") for step in jolts
    ]
    assert all(event.end - event.start < 2 for event in events)


def test_a_second_fault_is_an_event_of_its_own():
    rows = drive()
    rows[ONSET:, GYRO] = rows[ONSET, GYRO]
    rows[8000:, SPEED] *= 0.3
    monitor = watch(rows)[0]
    assert [event.signals[0] for event in monitor.ongoing] == ["gyro", "speed"]


def test_two_sensors_check_each_other_without_commands():
    rows = drive()[:, [TURN, GYRO]]
    rows[ONSET:, 1] += 0.3
    alarms = Monitor(["turn", "gyro"], RATE).run(rows)
    assert not alarms[:ONSET].any()
    assert alarms[ONSET + 75 :, 1].all()


def test_a_robot_that_sets_off_after_a_long_rest_is_not_in_alarm_for_good():
    rows = np.random.default_rng(0).normal(size=(10_000, 2)) * 0.001
    rows[ONSET:] += drive(4000)[:, [SPEED, PLACE]]
    assert Monitor(["speed", "place"], RATE).run(rows).any(axis=1).sum() < RATE


def test_a_jolt_in_a_signal_that_always_moves_is_not_taken_for_setting_off():
    rows = np.sin(np.arange(8000) / 9) + np.random.default_rng(0).normal(0, 0.02, 8000)
    rows[[ONSET, ONSET + 500]] += 9
    monitor = Monitor(["wave"], RATE)
    monitor.run(rows[:, None])
    assert [(e.kind, e.start * RATE) for e in monitor.events] == [("jump", 6000), ("jump", 6500)]


def test_a_real_car_that_is_driven_gently_at_first_is_not_in_alarm_for_good(shared_data):
    (file,) = (shared_data / "commanded" / "f1tenth").glob("*.csv")
    table = np.loadtxt(file, delimiter=",", skiprows=1)
    gentle, capped, *hard = np.split(table[:, 1:], np.flatnonzero(np.diff(table[:, 0]) > 5) + 1)
    monitor = Monitor(["speed", "gyro", "ax", "ay"], 20.0, ["cmd_speed", "cmd_steer"])
    shares = [monitor.run(rows).any(axis=1).mean() for rows in (gentle, capped, *hard)]
    assert shares[1] > 0.8  # it does 1.3 m/s when told 5
    assert max(shares[0], *shares[2:]) < 0.2


def test_the_level_of_a_wandering_signal_is_never_judged():
    rows = drive()
    rows[ONSET:, GYRO] += np.linspace(0, 1, len(rows) - ONSET)
    assert watch(rows)[1][:, GYRO].any()
    assert not Monitor(SIGNALS, RATE, INPUTS, wandering=["gyro"]).run(rows)[:, GYRO].any()


def test_an_angle_that_wraps_is_no_jump():
    angle = np.arange(10_000) * 0.0004 + np.random.default_rng(0).normal(size=10_000) * 1e-3
    rows = np.angle(np.exp(1j * angle))[:, None]
    assert Monitor(["yaw"], RATE).run(rows).any()
    assert not Monitor(["yaw"], RATE, angles=["yaw"]).run(rows).any()


def test_freeze_holds_to_what_came_before():
    rows = np.random.default_rng(0).normal(size=(60_000, 1))
    rows[:, 0] += np.linspace(0, 4, len(rows))  # so slowly that it passes for wandering
    assert not Monitor(["level"], 1.0).run(rows).any()
    monitor = Monitor(["level"], 1.0)
    with pytest.raises(NextingError, match="too few"):
        monitor.freeze()
    monitor.run(rows[:400])
    monitor.freeze()
    alarms = monitor.run(rows[400:])
    assert monitor.frozen
    assert not alarms[:5000].any()
    assert alarms[-10_000:].all()


def test_steps_runs_and_a_saved_copy_agree(tmp_path):
    rows = drive()
    rows[ONSET:8000, GYRO] += 0.3
    rows[::3, SPEED] = np.nan
    whole, expected = watch(rows)
    first, _ = watch(rows[:7000])
    first.save(tmp_path / "monitor.npz")
    resumed = Monitor.load(tmp_path / "monitor.npz")
    np.testing.assert_array_equal([resumed.step(row) for row in rows[7000:]], expected[7000:])
    assert resumed.events == whole.events != []


def test_a_file_of_format_1_still_holds_its_reference():
    monitor = Monitor.load(Path(__file__).parents[1] / "stored" / "monitor-1.npz")
    rows = drive()[ONSET:]  # it saw the rows before these
    rows[100:, GYRO] += 0.3
    alarms = monitor.run(rows)
    assert not alarms[:100].any()
    assert alarms[150:, GYRO].all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_offsets_do_not_matter(unit):
    rows = drive()
    rows[ONSET:, GYRO] += 0.3
    scaled = rows * unit
    scaled[:, :5] += 1000 * unit
    np.testing.assert_array_equal(watch(scaled)[1], watch(rows)[1])


def test_a_signal_that_joins_late_costs_the_others_nothing():
    rows = drive(20_000)
    rows[ONSET + 2000 :, GYRO] += 0.3
    rows[18_000:, SPEED] *= 0.3
    narrow = Monitor(SIGNALS[1:], RATE, INPUTS)
    narrow.run(rows[:ONSET, 1:])
    wide = narrow.widened(SIGNALS, INPUTS)
    wide.run(rows[ONSET:])
    assert (wide.events[0].signals[0], round(wide.events[0].start)) == ("gyro", 160)


def test_wild_readings_break_nothing():
    rows = drive()
    rows[[10, 3000, 5000], :] = [[np.inf], [1e300], [-1e300]]
    rows[8000:, GYRO] += 0.5
    assert watch(rows)[1][-500:, GYRO].all()


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: Monitor([], RATE), "signals is empty"),
        (lambda: Monitor("gyro", RATE), "list of names"),
        (lambda: Monitor(["a"], 0), "rate must be"),
        (lambda: Monitor(["a"], RATE, ["a"]), "named twice"),
        (lambda: Monitor(["a"], RATE, ["b"]).step([1.0]), r"must have shape \(2,\)"),
    ],
)
def test_bad_arguments_are_named(call, complaint):
    with pytest.raises(NextingError, match=complaint):
        call()
