"""Ways to feed and to watch a running nexting node."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time

# Numba 0.57's fresh and cached builds round float32 differently. A lost step costs far more.
ROUNDING = {"rtol": 1e-4, "atol": 1e-4}


def nanoseconds(message):
    return Time.from_msg(message.header.stamp).nanoseconds


def sensor(ros, kind, topic):
    return ros.node.create_publisher(kind, topic, qos_profile_sensor_data)


def set_parameter(ros, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return ros.call(SetParameters, "/nexting/set_parameters", request).results[0]


def latest(messages):
    return dict(zip(messages[-1].name, messages[-1].position, strict=True)) if messages else {}


class Health:
    def __init__(self, ros):
        self.reports = ros.listen(DiagnosticArray, "/diagnostics")

    def __getitem__(self, subject):
        statuses = (status for report in reversed(self.reports) for status in report.status)
        return next((s for s in statuses if s.name == f"nexting: {subject}"), DiagnosticStatus())

    def values(self, subject):
        return {pair.key: pair.value for pair in self[subject].values}


def connect(ros, publisher, *topics):
    """Wait until both ends have matched, by which time no message is lost either way."""
    ros.wait_for(lambda: ros.node.count_publishers("/nexting/alarms"))  # it no longer echoes
    ros.wait_for(publisher.get_subscription_count)
    ros.wait_for(lambda: all(map(ros.node.count_publishers, topics)))
    ros.call(SetParameters, "/nexting/set_parameters")  # a round trip, behind the discovery data
    ros.spin(0.2)


def feed(ros, publisher, messages, answers):
    for message in messages:
        count = len(answers)
        publisher.publish(message)
        ros.wait_for(lambda count=count: len(answers) > count)
