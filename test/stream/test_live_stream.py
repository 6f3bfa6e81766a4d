"""The node's handling of time and of late topics, on real messages and a clock of the test's."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from sensor_msgs.msg import JointState
from sensors import imu, scan

from gvf_nexting import Forecaster, NextingError
from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream.live import LiveStream
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.resuming import resume
from gvf_nexting.stream.settings import NextingSettings

GYRO = "/imu.angular_velocity.z"


class Step(NamedTuple):
    time: float
    forecasts: dict


class Rig:
    def __init__(self, saved=None, **settings):
        self.steps = []
        settings = NextingSettings(**{"horizons": (0.25,), **settings})
        self.stream = LiveStream(settings, saved, self._publish, lambda _: None)

    def _publish(self, model, time, forecasts, stale):
        values = np.where(
            False if stale is None else stale[: forecasts.shape[1]], np.nan, forecasts
        )
        self.steps.append(Step(time / 1e9, dict(zip(model.columns, values[0], strict=False))))

    def hear(self, topic, message, seconds):
        resolver = self.stream.resolver
        if topic not in self.stream.latest:
            if resolver.discovers:
                resolver.discover(topic)
            resolver.expect(topic, f"sensor_msgs/msg/{type(message).__name__}", type(message)())
        self.stream.hear(topic, message, 100, round(seconds * 1e9))

    def swing(self, start, end, rate=50, jitter=0.0):
        random = np.random.default_rng(0)
        for t in np.arange(round(start * rate), round(end * rate)) / rate:
            self.hear("/imu", imu(t), t + random.uniform(0, jitter))

    def tick(self, start, end, rate=50):
        for t in np.arange(round(start * rate), round(end * rate)) / rate:
            if self.stream.tick_period:
                self.stream.tick(round(t * 1e9))

    @property
    def forecaster(self):
        return self.stream.model.forecaster

    def error(self, last=50):
        """The mean over the last steps. Persistence scores 0.9."""
        steps = self.steps[-last:]
        return np.mean(
            [abs(s.forecasts[GYRO] - math.sin(math.tau * (s.time + 0.25))) for s in steps]
        )


def test_it_repeats_each_reading_until_it_knows_the_rate_and_then_follows_the_topic():
    rig = Rig()
    rig.swing(10, 11, jitter=0.004)
    assert rig.stream.rate is None
    assert [s.forecasts[GYRO] for s in rig.steps] == pytest.approx(
        np.sin(math.tau * np.arange(50) / 50)
    )
    rig.swing(11, 40, jitter=0.004)
    assert (rig.stream.rate, rig.stream.pacer) == (50, "/imu")
    assert len(rig.steps) == rig.forecaster.steps == 1500
    assert rig.error() < 0.2


def test_messages_that_arrive_in_bursts_are_timed_by_their_stamps():
    rig = Rig()
    for step in range(500, 700):
        rig.hear("/imu", imu(step / 50), (step - step % 3) / 50 + step % 3 * 1e-4)
    assert (rig.stream.rate, rig.forecaster.steps) == (50, 200)


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("start", [9.9, 10.1, 10.5, 10.9, 11.5])
def test_a_stall_at_the_start_does_not_change_the_rate(stamped, start):
    rig = Rig()
    for t in np.arange(500, 800) / 50:
        rig.hear("/imu", imu(t, stamped), start + 1 + t * 1e-6 if 0 < t - start < 1 else t + 1e-3)
    assert rig.stream.rate == 50


def delivered(times, clump=1, jitter=0.0, seed=0):
    """Each reading's time of receipt."""
    last = np.minimum(np.arange(len(times)) // clump * clump + clump - 1, len(times) - 1)
    delays = np.random.default_rng(seed).uniform(0, jitter, len(times))
    return times[last] + delays + 1e-3 + np.arange(len(times)) % clump * 1e-4


def errors_of_two_sensors(rate, noise_seed, **delivery):
    """The mean squared error of each, at the times on the forecasts' stamps."""
    rig, times = Rig(), np.arange(500, 2000) / rate
    noise = np.random.default_rng(noise_seed).normal(0, 0.02, (2, len(times)))
    events = [(t, "tick", None) for t in np.arange(times[0], times[-1], 0.02) + 0.007]
    for seed, topic in enumerate(["/a", "/b"]):
        own = times[3 * seed :]  # so that their clumps interleave
        for t, receipt, error in zip(
            own, delivered(own, **delivery, seed=seed), noise[seed], strict=False
        ):
            message = imu(t)
            message.angular_velocity.z += error
            events.append((receipt, topic, message))
    for now, topic, message in sorted(events, key=lambda event: event[0]):
        if message:
            rig.hear(topic, message, now)
        else:
            rig.stream.tick(round(now * 1e9))
    names = [f"{topic}.angular_velocity.z" for topic in ("/a", "/b")]
    steps = rig.steps[-500:]
    truth = np.sin(math.tau * (np.array([step.time for step in steps]) + 0.25))
    errors = np.array([[step.forecasts[name] for step in steps] for name in names]) - truth
    return np.mean(errors**2, axis=1)


@pytest.mark.parametrize("rate", [12, 50])
@pytest.mark.parametrize("delivery", [{"clump": 3}, {"clump": 10}, {"jitter": 0.04}])
def test_uneven_delivery_gives_the_errors_of_even_delivery(delivery, rate):
    even, uneven = (  # one run's errors are as small as the noise, and vary with it
        np.mean([errors_of_two_sensors(rate, seed, **how) for seed in range(4)], axis=0)
        for how in ({}, delivery)
    )
    assert (even < 0.01).all()
    assert (uneven < 1.1 * even).all()


@pytest.mark.parametrize("trigger", [None, "/imu"])
@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("rate", [25, 40, 75, 100])
def test_a_horizon_stays_in_seconds_when_the_rate_changes(trigger, stamped, rate):
    rig = Rig(signals=(GYRO,), trigger=trigger)
    for t in np.append(np.arange(50, 500) / 50, np.arange(10 * rate, 50 * rate) / rate):
        rig.hear("/imu", imu(t, stamped), t)
    assert rig.forecaster.steps == pytest.approx(49 * 50, abs=15)
    assert rig.error() < 0.2


@pytest.mark.parametrize("stamp", [lambda t: t + 1e6, lambda t: 7.0, math.floor, lambda t: t % 8])
def test_odd_clocks_give_forecasts_on_the_clock_of_the_node(stamp):
    rig = Rig(signals=(GYRO,))
    for t in np.arange(5000, 6900) / 50:
        message = imu(t)
        message.header = imu(stamp(t)).header
        rig.hear("/imu", message, t)
    assert (rig.stream.rate, rig.steps[-1].time) == (50, pytest.approx(t))
    assert rig.error() < 0.2


def test_a_late_sensors_forecasts_are_stamped_from_when_it_measured():
    rig = Rig(signals=(GYRO,))
    for t in np.arange(500, 1500) / 50:
        rig.hear("/imu", imu(t), t + 0.15)
    assert rig.steps[-1].time == pytest.approx(t)


def test_stamps_from_a_clock_of_another_pace_are_not_believed():
    rig = Rig()
    for step in range(500, 700):
        rig.hear("/imu", imu(step / 25), step / 50)
    before = rig.forecaster.steps
    for step in range(700, 800):
        rig.hear("/imu", imu(step / 25), step / 50)
    assert (rig.stream.rate, rig.forecaster.steps - before) == (50, 100)


def test_a_trigger_of_unknown_rate_is_timed_by_its_stamps_and_loses_no_reading():
    rig = Rig(signals=(GYRO,), trigger="/imu")
    times = np.arange(300) / 50
    for t in times:
        rig.hear("/imu", imu(t), 100 + t / 7)  # a bag, played seven times as fast
    library = Forecaster([GYRO], 50, [0.25], max_horizon=rig.forecaster.max_horizon)
    expected = library.run(np.sin(math.tau * times)[:, None])[:, 0, 0]
    assert [s.forecasts[GYRO] for s in rig.steps[101:]] == pytest.approx(expected[101:])
    assert [s.time for s in rig.steps] == pytest.approx(times)


@pytest.mark.parametrize("trigger", [None, "/joint_states"])
def test_a_signal_that_turns_up_after_its_topic_was_measured_gets_the_rate(trigger):
    rig = Rig(signals=("/joint_states.position[late]",), trigger=trigger)
    for step in range(50, 300):
        joints = JointState(name=["early" if step < 250 else "late"], position=[1.0])
        rig.hear("/joint_states", joints, step / 50)
    assert rig.stream.rate == 50


def test_a_trigger_with_zero_stamps_is_timed_by_receipt():
    rig = Rig(signals=(GYRO,), trigger="/imu")
    for t in np.arange(500, 1500) / 50:
        rig.hear("/imu", imu(t, stamped=False), t)
    assert rig.stream.rate == 50
    assert rig.error() < 0.2


def test_a_faster_sensor_that_starts_soon_after_sets_the_rate():
    rig = Rig()
    for t in np.arange(5, 25) / 5:
        rig.hear("/scan", scan(90), t)
    assert rig.stream.rate == 5
    rig.swing(5, 8)
    assert (rig.stream.rate, rig.stream.pacer) == (50, "/imu")


@pytest.mark.parametrize("late", ["/joint_states", "/cmd_vel"])
def test_a_topic_that_starts_much_later_costs_nothing_that_was_learned(late):
    rig = Rig(signals=(GYRO, "/joint_states"), inputs=("/cmd_vel",))
    rig.swing(1, 70)
    message = Twist() if late == "/cmd_vel" else JointState(name=["a"], position=[1.0])
    rig.hear(late, message, 69.99)
    rig.swing(70, 70.5)
    assert any(name.startswith(late) for name in rig.stream.model.columns)
    assert rig.error(last=25) < 0.2


def test_the_others_carry_on_when_the_fastest_topic_stops():
    rig = Rig()
    for t in range(1, 8):
        rig.hear("/scan", scan(90), t)
        if t < 5:
            rig.swing(t, t + 1)
        rig.tick(t + 0.98 if t < 5 else t, t + 1)
    assert rig.steps[-1].time > 7.9
    assert math.isnan(rig.steps[-1].forecasts[GYRO])
    assert rig.steps[-1].forecasts["/scan.nearest.front"] == pytest.approx(1.0)
    assert rig.forecaster.steps == pytest.approx(7 * 50, abs=10)


def test_lost_messages_are_stepped_over_and_counted():
    rig = Rig(rate=50.0)
    rig.swing(1, 5)
    rig.swing(5.2, 6)
    assert (rig.forecaster.steps, rig.stream.scheduler.missed) == (250, 10)


def test_a_rate_above_the_topics_is_kept_by_the_ticks():
    rig = Rig(signals=(GYRO,), rate=50.0)
    for t in np.arange(10, 50) / 10:
        rig.hear("/imu", imu(t), t)
        rig.tick(t + 0.02, t + 0.1)
    assert [step.time for step in rig.steps[-50:]] == pytest.approx(np.arange(200, 250) / 50)


@pytest.mark.parametrize("trigger", [None, "/imu"])
@pytest.mark.parametrize("resumes_at", [1.5, 1e6 + 0.5])
def test_a_jump_in_time_is_not_learned_from(trigger, resumes_at):
    rig = Rig(signals=(GYRO,), trigger=trigger)
    rig.swing(1, 20)
    interruptions = []
    rig.stream.model.interrupt = lambda: interruptions.append(rig.forecaster.interrupt())
    rig.swing(resumes_at, resumes_at + 5)
    assert len(interruptions) == 1
    assert rig.forecaster.steps == 24 * 50
    assert rig.error() < 0.2


def test_it_does_not_learn_while_every_sensor_is_silent():
    rig = Rig()
    rig.swing(1, 5)
    rig.tick(5, 30)
    assert rig.forecaster.steps < 6 * 50
    assert math.isnan(rig.steps[-1].forecasts[GYRO])


def test_a_question_must_be_about_one_number():
    rig = Rig(questions={"turn": Question("/imu.angular_velocity")})
    with pytest.raises(NextingError, match=GYRO):
        rig.hear("/imu", imu(1), 1)


SAVED = NextingSettings(signals=("/imu.angular_velocity", "/silent"))
AXES = tuple(f"/imu.angular_velocity.{axis}" for axis in "xyz")


@pytest.mark.parametrize(
    ("changes", "namespace", "difference"),
    [
        ({}, "/", None),
        ({"signals": ()}, "/", None),
        ({"signals": AXES, "horizons": (2.0,), "rate": 50.0}, "/", None),
        ({"signals": AXES[:2]}, "/", f"also has the signals {GYRO}"),
        ({"signals": ("/imu",)}, "/", "lacks some or all of the signals /imu"),
        ({"signals": (*AXES, "/odom")}, "/", "lacks some or all of the signals /odom"),
        ({"inputs": ("/cmd_vel",)}, "/", "inputs /cmd_vel"),
        ({"rate": 100.0}, "/", "50 Hz, not 100"),
        ({"signals": ()}, "/robot2", "outside /robot2"),
    ],
)
def test_a_checkpoint_is_resumed_only_for_its_own_signals(changes, namespace, difference):
    model, settings = Model(SAVED, AXES, [], [], 50.0), replace(SAVED, **changes)
    if difference is None:
        assert resume(model.outline, settings, namespace).signals == (
            settings.signals or SAVED.signals
        )
    else:
        with pytest.raises(NextingError, match=difference):
            resume(model.outline, settings, namespace)
