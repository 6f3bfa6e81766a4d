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
from gvf_nexting.ros.nexting.resuming import resume
from gvf_nexting.ros.nexting.session import Session
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

GYRO = "/imu.angular_velocity.z"


class Step(NamedTuple):
    time: float
    forecasts: dict


class Rig:
    def __init__(self, saved=None, **settings):
        self.steps = []
        settings = NextingSettings(**{"horizons": (0.25,), **settings})
        self.session = Session(settings, saved, self._publish, lambda _: None)

    def _publish(self, model, time, forecasts, stale):
        values = np.where(
            False if stale is None else stale[: forecasts.shape[1]], np.nan, forecasts
        )
        self.steps.append(Step(time / 1e9, dict(zip(model.columns, values[0], strict=False))))

    def hear(self, topic, message, seconds):
        lineup = self.session.lineup
        if topic not in self.session.latest:
            if lineup.discovers:
                lineup.discover(topic)
            lineup.expect(topic, f"sensor_msgs/msg/{type(message).__name__}", type(message)())
        self.session.hear(topic, message, 100, round(seconds * 1e9))

    def swing(self, start, end, rate=50, jitter=0.0):
        random = np.random.default_rng(0)
        for t in np.arange(round(start * rate), round(end * rate)) / rate:
            self.hear("/imu", imu(t), t + random.uniform(0, jitter))

    def tick(self, start, end, rate=50):
        for t in np.arange(round(start * rate), round(end * rate)) / rate:
            if self.session.stepper.timer_period:
                self.session.stepper.tick(round(t * 1e9))

    @property
    def forecaster(self):
        return self.session.model.forecaster

    def error(self, last=50):
        """The mean over the last steps. Persistence scores 0.9."""
        steps = self.steps[-last:]
        return np.mean(
            [abs(s.forecasts[GYRO] - math.sin(math.tau * (s.time + 0.25))) for s in steps]
        )


def test_it_repeats_each_reading_until_it_knows_the_rate_and_then_follows_the_topic():
    rig = Rig()
    rig.swing(10, 11, jitter=0.004)
    assert rig.session.rate is None
    assert [s.forecasts[GYRO] for s in rig.steps] == pytest.approx(
        np.sin(math.tau * np.arange(50) / 50)
    )
    rig.swing(11, 40, jitter=0.004)
    assert (rig.session.rate, rig.session.stepper.pacer) == (50, "/imu")
    assert len(rig.steps) == rig.forecaster.steps == 1500
    assert rig.error() < 0.2


def test_messages_that_arrive_in_bursts_are_timed_by_their_stamps():
    rig = Rig()
    for step in range(500, 700):
        rig.hear("/imu", imu(step / 50), (step - step % 3) / 50 + step % 3 * 1e-4)
    assert (rig.session.rate, rig.forecaster.steps) == (50, 200)


@pytest.mark.parametrize("stamped", [True, False])
def test_a_backlog_at_the_start_does_not_raise_the_rate(stamped):
    rig = Rig()
    for t in np.arange(500, 700) / 50:
        rig.hear("/imu", imu(t, stamped), max(t, 10.5 + t * 1e-3))
    assert rig.session.rate == 50


def test_stamps_from_a_clock_of_another_pace_are_not_believed():
    rig = Rig()
    for step in range(500, 700):
        rig.hear("/imu", imu(step / 25), step / 50)
    assert (rig.session.rate, rig.session.stepper.missed_ticks) == (50, 0)


def test_a_trigger_of_unknown_rate_is_timed_by_its_stamps_and_loses_no_reading():
    rig = Rig(signals=(GYRO,), trigger="/imu")
    times = np.arange(300) / 50
    for t in times:
        rig.hear("/imu", imu(t), 100 + t / 7)  # a bag, played seven times as fast
    library = Forecaster([GYRO], 50, [0.25], max_horizon=rig.forecaster.max_horizon)
    expected = library.run(np.sin(math.tau * times)[:, None])[:, 0, 0]
    assert [s.forecasts[GYRO] for s in rig.steps[101:]] == pytest.approx(expected[101:])
    assert [s.time for s in rig.steps] == pytest.approx(times)


def test_a_trigger_with_zero_stamps_is_timed_by_receipt():
    rig = Rig(signals=(GYRO,), trigger="/imu")
    for t in np.arange(500, 1500) / 50:
        rig.hear("/imu", imu(t, stamped=False), t)
    assert rig.session.rate == 50
    assert rig.error() < 0.2


def test_a_faster_sensor_that_starts_soon_after_sets_the_rate():
    rig = Rig()
    for t in np.arange(5, 25) / 5:
        rig.hear("/scan", scan(90), t)
    assert rig.session.rate == 5
    rig.swing(5, 8)
    assert (rig.session.rate, rig.session.stepper.pacer) == (50, "/imu")


@pytest.mark.parametrize("late", ["/joint_states", "/cmd_vel"])
def test_a_topic_that_starts_much_later_costs_nothing_that_was_learned(late):
    rig = Rig(signals=(GYRO, "/joint_states"), inputs=("/cmd_vel",))
    rig.swing(1, 70)
    message = Twist() if late == "/cmd_vel" else JointState(name=["a"], position=[1.0])
    rig.hear(late, message, 69.99)
    rig.swing(70, 70.5)
    assert any(name.startswith(late) for name in rig.session.model.columns)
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


def test_a_step_stays_one_period_long_when_the_followed_topic_speeds_up():
    rig = Rig()
    rig.swing(1, 5)
    before = rig.forecaster.steps
    rig.swing(5, 25, rate=100)
    assert rig.forecaster.steps - before == pytest.approx(20 * 50, rel=0.04)


def test_missed_ticks_are_made_up_and_counted():
    rig = Rig(rate=50.0)
    rig.hear("/imu", imu(1), 1)
    rig.tick(1, 1.2)
    rig.tick(1.5, 1.6)
    assert rig.forecaster.steps == pytest.approx(30, abs=1)
    assert rig.session.stepper.missed_ticks == pytest.approx(15, abs=1)


@pytest.mark.parametrize("trigger", [None, "/imu"])
@pytest.mark.parametrize("resumes_at", [1.5, 1e6 + 0.5])
def test_a_jump_in_time_is_not_learned_from(trigger, resumes_at):
    rig = Rig(signals=(GYRO,), trigger=trigger)
    rig.swing(1, 20)
    interruptions = []
    rig.session.model.interrupt = lambda: interruptions.append(rig.forecaster.interrupt())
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
        assert resume(model, settings, namespace).signals == (settings.signals or SAVED.signals)
    else:
        with pytest.raises(NextingError, match=difference):
            resume(model, settings, namespace)
