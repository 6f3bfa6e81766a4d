import pytest

from gvf_nexting.ros.nexting.discovery import other_robot

TOPICS = {"/alice/odom", "/alice/imu", "/diff_drive/odom", "/camera/imu", "/bob/ahead/surprise"}
TOPICS |= {"/scan", "/carol/scan", "/rear/scan"}
NODES = [("driver", "/alice"), ("diff_drive", "/"), ("camera", "/camera"), ("ahead", "/bob")]
NODES += [("lidar", "/carol")]


@pytest.mark.parametrize(
    ("topic", "namespace", "robot"),
    [
        ("/imu/data", "/", None),
        ("/camera/imu", "/", None),
        ("/diff_drive/odom", "/", None),
        ("/robot/joint_states", "/", None),
        ("/alice/imu", "/alice", None),
        ("/robot1/imu/data", "/robot1", None),
        ("/alice/imu", "/", "/alice"),
        ("/rear/scan", "/", None),
        ("/carol/scan", "/", "/carol"),
        ("/bob/imu", "/", "/bob"),
        ("/robot1/imu/data", "/", "/robot1"),
        ("/fleet/tb3_0/scan", "/fleet", "/fleet/tb3_0"),
    ],
)
def test_a_robots_namespace_is_told_from_a_drivers(topic, namespace, robot):
    assert other_robot(topic, namespace, TOPICS, NODES) == robot
