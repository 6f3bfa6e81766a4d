"""What a topic is for, as far as its name and type tell."""

import re

from gvf_nexting.stream.signals.messages import short_type


def _types(package: str, names: str) -> set[str]:
    return {f"{package}/{name}" for name in names.split()}


_MEASUREMENTS = {"nav_msgs/Odometry"} | _types(
    "sensor_msgs",
    "BatteryState FluidPressure Illuminance Imu JointState LaserScan MagneticField "
    "MultiDOFJointState NavSatFix Range RelativeHumidity Temperature",
)
# Robots measure these, and are also commanded with them.
_MOTIONS = _types(
    "geometry_msgs",
    "Twist TwistStamped TwistWithCovariance TwistWithCovarianceStamped Wrench WrenchStamped",
)
_FLIGHT_STATES = _types(
    "px4_msgs",
    "BatteryStatus SensorCombined VehicleAngularVelocity VehicleAttitude VehicleLocalPosition "
    "VehicleOdometry",
)
_IMAGERY = _types(
    "sensor_msgs", "CameraInfo CompressedImage Image MultiEchoLaserScan PointCloud PointCloud2"
)
_BULK = (
    _IMAGERY
    | _types("nav_msgs", "GridCells OccupancyGrid Path")
    | {"geometry_msgs/PoseArray", "nav2_msgs/Costmap", "nav2_msgs/ParticleCloud"}
)
_COMMAND_TYPES = _types("sensor_msgs", "Joy JoyFeedback JoyFeedbackArray")
_COMMAND_PACKAGES = ("ackermann_msgs/", "trajectory_msgs/")
_PLUMBING_PACKAGES = tuple(
    f"{package}/"
    for package in (
        *("action_msgs", "actionlib_msgs", "bond", "diagnostic_msgs", "dynamic_reconfigure"),
        *("lifecycle_msgs", "map_msgs", "rcl_interfaces", "rosbag2_interfaces", "rosgraph_msgs"),
        *("statistics_msgs", "tf", "tf2_msgs", "visualization_msgs"),
    )
)

_COMMAND_WORDS = re.compile(
    r"cmd|command|(?<!to_)(goal|target)|setpoint|set_point|desired|teleop|initialpose|reference|request"
    r"|/fmu/in/|actuator_(controls|motors|outputs|servos)"
    r"|(?<![a-z])(joy|ref|set|des|sp|input|servo_[cj][pvfr]|move_[cj][pvfr]|nav_vel|key_vel)(?![a-z])"
)
_MEASUREMENT_WORDS = re.compile(r"state|measured|feedback|sensor|broadcaster|(?<![a-z])ft(?![a-z])")
_OWN_OUTPUT = re.compile(
    r"/(forecast|preview)/h[\d_]+ms|/(expected_error|prediction|now)/|/surprise$"
)


def is_command(topic: str, type_name: str) -> bool:
    kind = short_type(type_name)
    if kind in _COMMAND_TYPES or kind.startswith(_COMMAND_PACKAGES):
        return True
    if kind in _MEASUREMENTS and not kind.endswith(("JointState", "Odometry")):
        return False  # no robot is commanded with a scan, whatever its namespace is called
    return bool(_COMMAND_WORDS.search(topic.lower()))


def is_sensor(topic: str, type_name: str) -> bool:
    """Whether this is a standard sensor, which is forecast unless other signals are chosen."""
    kind = short_type(type_name)
    standard = kind in _MEASUREMENTS or kind in _MOTIONS
    return standard and not is_command(topic, kind) and not is_plumbing(topic, kind)


def is_flight_state(type_name: str) -> bool:
    """Whether this is one of the few of PX4's hundred topics that say how the vehicle moves."""
    return short_type(type_name) in _FLIGHT_STATES


def is_transform(type_name: str) -> bool:
    return type_name.lower().endswith("/tfmessage")


def is_within(topic: str, namespace: str) -> bool:
    return topic.startswith(namespace.rstrip("/") + "/")


def is_bulk(type_name: str) -> bool:
    return short_type(type_name) in _BULK


def is_plumbing(topic: str, type_name: str) -> bool:
    """Logs, clocks, transforms, hidden topics and this package's own forecasts."""
    hidden = "/_" in topic or _OWN_OUTPUT.search(topic)
    return bool(hidden) or type_name.startswith(_PLUMBING_PACKAGES)


def is_safe_to_publish(topic: str, type_name: str) -> bool:
    """Whether no controller would take this as an order. What is in doubt is not safe."""
    kind = short_type(type_name)
    if is_command(topic, kind) or is_plumbing(topic, kind):
        return False
    if kind.endswith("JointState") or kind == "geometry_msgs/WrenchStamped":
        return bool(_MEASUREMENT_WORDS.search(topic.lower()))
    return kind in _MEASUREMENTS or kind in _IMAGERY
