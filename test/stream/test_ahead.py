"""Plans, and messages that are carried forward, against the geometry worked out by hand."""

import copy
import math

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64
from test_live_stream import Rig
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from gvf_nexting import Forecaster, NextingError
from gvf_nexting.stream.ahead import rotations
from gvf_nexting.stream.ahead.carriers import IMU, ODOMETRY, JointCarrier, MotionCarrier
from gvf_nexting.stream.ahead.plans import read_plan
from gvf_nexting.stream.signals.selectors import columns_by_topic


def stamped(message, seconds):
    message.header.stamp = Time(nanoseconds=round(seconds * 1e9)).to_msg()
    return message


def fill(part, values):
    for axis, value in zip("xyzw", values, strict=False):
        setattr(part, axis, float(value))


def numbers(part):
    return np.array([getattr(part, axis) for axis in part.get_fields_and_field_types()])


def carried(rig, carrier, topic, message, seconds, age=0.2):
    rig.hear(topic, stamped(message, seconds), seconds + age)
    paths = {s.path: c for c, s in columns_by_topic(rig.forecaster.signals)[topic].items()}
    message, now = copy.deepcopy(message), round((seconds + age) * 1e9)
    carrier.carry(message, paths, rig.stream.lookahead, age, now, holds=True)
    return message


def test_rotations_agree_with_scipy():
    for a, b in np.random.default_rng(0).uniform(-1.7, 1.7, (50, 2, 3)):
        first, second = Rotation.from_rotvec(a), Rotation.from_rotvec(b)
        assert rotations.matrices(a) == pytest.approx(first.as_matrix())
        turn = rotations.between(rotations.quaternion(a), -second.as_quat())
        assert turn == pytest.approx((first.inv() * second).as_rotvec())
        angles = rotations.vector(rotations.from_angles(*a))
        assert angles == pytest.approx(Rotation.from_euler("xyz", a).as_rotvec())


def helix(seconds, twist=1.0):
    """A tilted screw motion, which a constant twist describes."""
    tilt, message = Rotation.from_rotvec([0.5, -0.3, 0.2]), Odometry()
    fill(
        message.pose.pose.position, tilt.apply([math.sin(seconds), -math.cos(seconds), seconds / 2])
    )
    fill(message.pose.pose.orientation, (tilt * Rotation.from_rotvec([0, 0, seconds])).as_quat())
    fill(message.twist.twist.linear, [twist, 0, twist / 2])
    message.twist.twist.angular.z = twist
    return message


def pose_errors(message, truth):
    ours, true = (m.pose.pose for m in (message, truth))
    turn = rotations.between(numbers(ours.orientation), numbers(true.orientation))
    return np.append(numbers(ours.position) - numbers(true.position), turn)


@pytest.mark.parametrize(("twist", "first"), [(1.0, 0), (0.0, 150)], ids=["twist", "no twist"])
def test_odometry_is_carried_in_three_dimensions_through_a_spike_and_a_reset(twist, first):
    rig, carrier = Rig(rate=20.0), MotionCarrier(ODOMETRY)
    for step in range(300):
        seconds, phase = 10 + step / 20, step / 20 - 9 * (step >= 260)
        message = helix(phase, twist)
        message.twist.twist.angular.z += 126.0 * (step == 200)
        future = carried(rig, carrier, "/odom", message, seconds)
        is_disturbed = 200 <= step < 215 or 260 <= step < 275
        if step >= first:
            errors = pose_errors(future, helix(phase + 0.2))
            assert np.abs(errors).max() < (0.25 if is_disturbed else 0.02), step
        assert np.linalg.eigvalsh(future.pose.covariance.reshape(6, 6)).min() > -1e-12


def test_an_imus_covariances_grow_to_hold_nine_outcomes_in_ten():
    rig, carrier, random = Rig(rate=50.0), MotionCarrier(IMU), np.random.default_rng(0)
    readings, futures = np.sin(np.arange(1200) / 10) + random.normal(0, 0.05, 1200), []
    for step, reading in enumerate(readings):
        message = Imu()
        message.angular_velocity.z, message.orientation_covariance[0] = reading, -1.0
        futures.append(carried(rig, carrier, "/imu", message, 10 + step / 50))
    errors = np.array([m.angular_velocity.z for m in futures[600:-10]]) - readings[610:]
    deviations = np.sqrt([m.angular_velocity_covariance[8] for m in futures[600:-10]])
    assert errors.std() < 0.15  # the late reading's is 0.68
    assert 0.84 < np.mean(np.abs(errors) < 1.645 * deviations) < 0.96
    assert futures[-1].orientation == Imu().orientation
    assert futures[-1].orientation_covariance.tolist() == [-1] + [0] * 8


def test_a_message_that_is_not_a_number_is_left_as_it_is_and_spoils_nothing():
    rig, carrier = Rig(rate=20.0), MotionCarrier(ODOMETRY)
    for step in range(40):
        message = helix(step / 20)
        message.pose.pose.position.x += math.nan if step == 20 else 0
        future = carried(rig, carrier, "/odom", message, 10 + step / 20)
        assert step != 20 or future.pose.pose.position.y == message.pose.pose.position.y
    assert np.abs(pose_errors(future, helix(39 / 20 + 0.2))).max() < 0.02


def test_joints_are_carried_by_name_in_any_order():
    rig = Rig(rate=50.0)
    for step in range(1000):
        values = [("a", math.sin(step / 10)), ("b", 3.0)][:: 1 if step % 2 else -1]
        message = JointState(name=[n for n, _ in values], position=[v for _, v in values])
        future = carried(rig, JointCarrier(), "/joints", message, 10 + step / 50)
    assert list(future.position) == pytest.approx([math.sin(1009 / 10), 3.0], abs=0.1)


def test_no_step_waits_for_a_command_that_answers_it():
    rig = Rig(rate=50.0, inputs=("/cmd_vel",))
    for step in range(100):
        seconds = 10 + step / 50
        rig.hear("/imu", stamped(Imu(), seconds), seconds)
        assert len(rig.steps) == step + 1
        rig.hear("/cmd_vel", stamped(TwistStamped(), seconds + 0.001), seconds + 0.001)


def trajectory(names, *points, stamp=0):
    points = [JointTrajectoryPoint(positions=p, time_from_start=Duration(sec=t)) for t, p in points]
    return stamped(JointTrajectory(joint_names=names, points=points), stamp)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (trajectory(["x"], (0, [1.0])), "x is not an input; the inputs are u"),
        (trajectory([], (0, [])), "`joint_names` is empty"),
        (trajectory(["u", "u"], (0, [1.0, 1.0])), "u is named twice"),
        (trajectory(["u"], (0, [1.0]), (1, [])), "point 1 has 0 positions for 1 name"),
        (trajectory(["u"], (0, [math.inf])), "point 0 has inf for u"),
        (trajectory(["u"], (1, [1.0]), (1, [2.0])), "point 1 does not come after point 0"),
        (trajectory(["u"], (0, [1.0]), (1, [2.0]), stamp=5), "last point was past"),
    ],
)
def test_a_bad_plan_is_refused_by_name(message, complaint):
    with pytest.raises(NextingError, match=complaint):
        read_plan(message, message.joint_names, ["u", "v"], 100 * 10**9)


def test_forecasts_follow_a_plan_step_by_step_at_a_high_rate():
    rig, speed = Rig(rate=200.0, inputs=("/cmd",), horizons=(1.0,)), 0.0
    commands = np.repeat([*np.random.default_rng(0).uniform(-1, 1, 100), *[0] * 10], 40)
    for step, command in enumerate(commands):
        seconds, message = 10 + step / 200, Imu()
        message.angular_velocity.z = speed = speed + 0.1 * (commands[max(step - 1, 0)] - speed)
        rig.hear("/cmd", Float64(data=command), seconds)
        rig.hear("/imu", stamped(message, seconds), seconds)
        if step == 4200:  # a second after the last command; the next is due in one more
            plan = trajectory(["/cmd.data"], (1, [0.5]), (9, [0.5]))
            now = round(seconds * 1e9)
            rig.stream.lookahead.plan = read_plan(plan, ["/cmd.data"], ["/cmd.data"], now)
    forecasts = [
        step.forecasts["/imu.angular_velocity.z"] for step in rig.steps if 31 < step.time < 31.299
    ]
    np.testing.assert_allclose(forecasts, 0.5 * (1 - 0.9 ** np.arange(1, 60)), atol=0.03)


def test_what_if_learns_late_what_it_would_have_learned_at_once():
    commands = np.repeat([*np.random.default_rng(0).uniform(-1, 1, 100), *[0.0] * 800], 5)
    rows = np.column_stack([lfilter([0, 0.2], [1, -0.8], commands), commands])
    eager, late, parked = (Forecaster(["y"], 20.0, [1.0], inputs=["u"]) for _ in range(3))
    for forecaster, count in (eager, 500), (late, 500), (parked, len(rows)):
        if forecaster is not eager:
            forecaster.defer_what_if()
        forecaster.run(rows[:count])
    assert late.what_if([[0.5]]) == pytest.approx(eager.what_if([[0.5]]), abs=1e-4)
    assert parked.what_if([[0.5]])[0, 0] == pytest.approx(0.5, abs=0.03)


def test_an_empty_plan_is_none():
    assert read_plan(JointTrajectory(), [], [], 1) is None
