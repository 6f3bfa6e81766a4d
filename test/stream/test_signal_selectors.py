import math

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Twist, WrenchStamped
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import (
    BatteryState,
    Image,
    Imu,
    JointState,
    LaserScan,
    MagneticField,
    NavSatFix,
    NavSatStatus,
    Range,
    Temperature,
)
from std_msgs.msg import Bool, Byte, Float32MultiArray, String

from gvf_nexting import NextingError
from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream.outputs import outputs_of
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.expansion import Signal, check, choose, expand
from gvf_nexting.stream.signals.extractors import RowExtractor
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.signals.topics import is_safe_to_publish, is_sensor
from gvf_nexting.stream.timing import default_rate, is_steady, topic_rate

NAN, INF = math.nan, math.inf


def names(text, *messages):
    return [signal.name for signal in expand(Selector.parse(text), messages)]


def rows(columns, *messages):
    extractor = RowExtractor(columns)
    return np.array([extractor.read("/t", message) for message in messages])


def xyz(prefix):
    return [f"{prefix}.{axis}" for axis in "xyz"]


def angles(prefix):
    return [f"{prefix}.{angle}" for angle in ("roll", "pitch", "yaw")]


def scan(ranges, start=-math.pi, sweep=math.tau):
    step = sweep / len(ranges)
    return LaserScan(
        angle_min=start, angle_increment=step, range_min=0.125, range_max=8.0, ranges=ranges
    )


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        (Imu(), xyz("angular_velocity") + xyz("linear_acceleration") + angles("orientation")),
        (
            Imu(orientation_covariance=[-1.0] + [0.0] * 8),
            xyz("angular_velocity") + xyz("linear_acceleration"),
        ),
        (
            Odometry(),
            xyz("twist.twist.linear")
            + xyz("twist.twist.angular")
            + xyz("pose.pose.position")
            + angles("pose.pose.orientation"),
        ),
        (Twist(), xyz("linear") + xyz("angular")),
        (WrenchStamped(), xyz("wrench.force") + xyz("wrench.torque")),
        (MagneticField(), xyz("magnetic_field")),
        (Temperature(), ["temperature"]),
        (Range(), ["range"]),
        (NavSatFix(), ["latitude", "longitude", "altitude"]),
        (BatteryState(charge=NAN, temperature=NAN), ["voltage", "current", "percentage"]),
        (JointState(name=["a.b", "c[0]"], effort=[1.0, 2.0]), ["effort[a.b]", "effort[c[0]]"]),
        (scan([1.0] * 9, -0.2, 0.9), ["nearest.front", "nearest.front_left"]),
        (Float32MultiArray(data=[1.0, 2.0]), ["data[0]", "data[1]"]),
    ],
)
def test_a_topic_expands_to_names_that_select_themselves(message, fields):
    check(Selector("/t"), type(message)())
    assert names("/t", message) == [f"/t.{field}" for field in fields]
    for name in names("/t", message):
        assert names(name, message) == [name]


@pytest.mark.parametrize(
    ("text", "message", "expected"),
    [
        ("/t.angular_vel", Imu(), 'no field "angular_vel"; it has angular_velocity, '),
        ("/t.orientation.heading", Imu(), "pitch, roll, w, x, y, yaw, z"),
        ("/t.orientation[0]", Imu(), "not an array"),
        ("/t.orientation_covariance.x", Imu(), "is an array"),
        ("/t.header.frame_id", Imu(), "no numbers"),
        ("/t", String(), "no numbers"),
        ("/t.position[knee]", JointState(name=["hip"], position=[0.0]), "it has hip"),
        ("/t.ranges[3]", scan([1.0] * 3), "it has 3 elements"),
        ("/t.data", Image(data=bytes(5000)), "more than 4,096"),
        ("/t.__class__", Imu(), "not a selector"),
        ("/t.angular_velocity.x + 1", Imu(), "not a selector"),
        ("", Imu(), "not a selector"),
    ],
)
def test_a_bad_selector_lists_the_choices(text, message, expected):
    with pytest.raises(NextingError, match=expected):
        names(text, message)


def test_a_blank_message_checks_fields_but_not_elements():
    check(Selector.parse("/t.position[knee]"), JointState())
    with pytest.raises(NextingError, match="it has effort"):
        check(Selector.parse("/t.pos[knee]"), JointState())


def test_orientations_are_angles_whatever_the_sign_and_length():
    truth = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [math.pi, 1.5, math.pi]
    quaternions = Rotation.from_euler("xyz", truth).as_quat() * np.resize([1, -2], 50)[:, None]
    messages = [Quaternion(x=x, y=y, z=z, w=w) for x, y, z, w in quaternions.tolist()]
    np.testing.assert_allclose(rows(angles("/t"), *messages), truth, atol=1e-12)
    assert np.isnan(rows(["/t.yaw"], Quaternion(w=0.0))).all()
    columns = choose(expand(Selector("/t"), [Imu()]))
    assert list(columns.angles) == angles("/t.orientation")


def test_joints_are_found_by_name_in_any_order_and_when_some_are_missing():
    messages = [
        JointState(name=["a", "b"], position=[1.0, 2.0]),
        JointState(name=["b", "a"], position=[4.0, 3.0]),
        JointState(name=["c"], position=[5.0]),
        JointState(name=["a", "b"], velocity=[6.0, 7.0]),
    ]
    columns = names("/t.position", *messages)
    expected = [[1, 2, NAN, 1], [3, 4, NAN, 3], [NAN, NAN, 5, NAN], [NAN] * 4]
    np.testing.assert_array_equal(rows([*columns, "/t.position[0]"], *messages), expected)


@pytest.mark.parametrize("beams", [90, 182, 361])
@pytest.mark.parametrize(("start", "sweep"), [(-math.pi, math.tau), (0.0, math.tau), (3.0, -6.0)])
def test_sectors_are_binned_by_angle(beams, start, sweep):
    bearings = start + sweep / beams * np.arange(beams)
    ranges = np.where(np.cos(bearings - math.pi / 2) > 0.99, 1.0, 5.0).tolist()
    columns = ["/t.nearest.left", "/t.nearest.front", "/t.nearest.right"]
    assert rows(columns, scan(ranges, start, sweep)).tolist() == [[1, 5, 5]]


@pytest.mark.parametrize(
    ("reading", "expected"),
    [(2.0, 2.0), (INF, 8.0), (65.0, 8.0), (-INF, 0.125), (NAN, NAN), (0.0, NAN), (0.05, NAN)],
)
def test_special_ranges_follow_rep_117(reading, expected):
    seen = rows(["/t.nearest.front", "/t.ranges[0]"], scan([reading, NAN, 0.0], 0.0, 0.1))
    sonar = rows(["/t.range"], Range(min_range=0.125, max_range=8.0, range=reading))
    np.testing.assert_array_equal([*seen[0], *sonar[0]], [expected] * 3)


def test_other_kinds_of_field():
    assert rows(["/t.data"], Bool(data=True)) == 1
    assert rows(["/t.data"], Byte(data=b"\xc8")) == 200
    fixes = [NavSatFix(latitude=1.0, status=NavSatStatus(status=s)) for s in (-2, -1, 0, 2)]
    np.testing.assert_array_equal(rows(["/t.latitude"], *fixes).ravel(), [NAN, NAN, 1, 1])
    switch = [Range(min_range=0.25, max_range=0.25, range=r) for r in (-INF, INF, NAN)]
    np.testing.assert_array_equal(rows(["/t.range"], *switch).ravel(), [0, 0.25, NAN])
    np.testing.assert_array_equal(
        rows(["/t.data[1]"], *(Float32MultiArray(data=d) for d in ([], [1.0, 2.0], [3.0]))),
        [[NAN], [2], [NAN]],
    )
    with pytest.raises(NextingError, match="type changed"):
        rows(["/t.linear.x"], Imu())


def test_an_input_is_not_also_forecast():
    a, b = Signal("a"), Signal("b", is_angle=True)
    assert choose([a, b, a], [b]) == (("a",), ("b",), ("b",))
    with pytest.raises(NextingError, match="nothing is left"):
        choose([a], [a])


def test_the_rate_is_unmoved_by_jitter_losses_pauses_and_bursts():
    random = np.random.default_rng(1)
    times = (np.arange(1000) + random.uniform(-0.1, 0.1, 1000)) / 50
    times[500:] += 86400
    bursts = (np.arange(100)[:, None] / 10 + np.arange(5) / 1e4).ravel()
    assert default_rate([topic_rate(times), 5.0, None]) == 50
    assert default_rate([topic_rate(times[np.arange(1000) % 20 > 0])]) == 50
    assert default_rate([topic_rate(bursts)]) == 50
    assert is_steady(times) and not is_steady(bursts)
    assert topic_rate([1.0, 1.0]) is None
    assert default_rate([topic_rate(times[random.random(1000) < 0.75])]) == 50


@pytest.mark.parametrize(
    ("topic", "kind", "sensor", "safe"),
    [
        ("/imu/data", "sensor_msgs/msg/Imu", True, True),
        ("/husky_velocity_controller/odom", "nav_msgs/msg/Odometry", True, True),
        ("/target_robot/scan", "sensor_msgs/msg/LaserScan", True, True),
        ("/joint_states", "sensor_msgs/msg/JointState", True, True),
        ("/ft_sensor/wrench", "geometry_msgs/msg/WrenchStamped", True, True),
        ("/camera/image_raw", "sensor_msgs/msg/Image", False, True),
        ("/velocity", "geometry_msgs/msg/Twist", True, False),
        ("/thrusters", "geometry_msgs/msg/WrenchStamped", True, False),
        ("/arm/joints", "sensor_msgs/msg/JointState", True, False),
        ("/cmd_vel_nav", "geometry_msgs/msg/TwistStamped", False, False),
        ("/desired_joint_states", "sensor_msgs/msg/JointState", False, False),
        ("/gamepad", "sensor_msgs/msg/Joy", False, False),
        ("/pose", "geometry_msgs/msg/PoseStamped", False, False),
        ("/tf", "tf2_msgs/msg/TFMessage", False, False),
        ("/motor", "std_msgs/msg/Float64", False, False),
        ("/nexting/forecast/h500ms", "sensor_msgs/msg/JointState", False, False),
    ],
)
def test_what_is_a_sensor_and_what_is_safe_to_publish(topic, kind, sensor, safe):
    assert (is_sensor(topic, kind), is_safe_to_publish(topic, kind)) == (sensor, safe)


def test_no_output_of_a_node_is_a_sensor():
    settings = NextingSettings(time_scales=(1.5,), questions={"wall": Question("a", 1.0)})
    for output in outputs_of(settings, ["a"]):
        assert not is_sensor(f"/any_name/{output.name}", "sensor_msgs/msg/JointState")
