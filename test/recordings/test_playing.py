import numpy as np
import pytest
from bag_writing import floats, write_bag
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Imu, JointState, LaserScan, NavSatFix, Range

from gvf_nexting import NextingError
from gvf_nexting.recordings.bags.playlist import Playlist
from gvf_nexting.recordings.opening import open_bag

TOPICS = {
    "/sonar": (Range, {"range": 1.5, "header": {"frame_id": "nose"}}),
    "/joint_states": (JointState, {"name": ["a"], "position": [2.0]}),
    "/camera_info": (CameraInfo, {"k": range(9), "K": range(9)}),
    "/base/velocity": (Twist, {"linear": {"x": 1.0}}),
    "/goal_pose": (PoseStamped, {}),
}


def robot_bag(folder, kind):
    entries = [
        (topic, f"{cls.__module__.partition('.')[0]}/msg/{cls.__name__}", i / 100, fields)
        for i in range(10)
        for topic, (cls, fields) in TOPICS.items()
    ]
    return write_bag(folder / "bag", entries, kind)


def play(ros, *arguments):
    """Play in a loop, so that slow discovery cannot make a test miss everything."""
    return ros.start("gvf-nexting", "play", *arguments, "--wait", "--loop")


@pytest.mark.parametrize("kind", ["mcap", "ros1"])
def test_only_sensors_are_published_by_default(ros, tmp_path, kind):
    heard = {topic: ros.listen(cls, topic) for topic, (cls, _) in TOPICS.items()}
    player = play(ros, robot_bag(tmp_path, kind))
    ros.wait_for(lambda: all(len(messages) > 20 for messages in list(heard.values())[:3]))
    assert (heard["/sonar"][0].range, heard["/sonar"][0].header.frame_id) == (1.5, "nose")
    assert list(heard["/joint_states"][0].position) == [2.0]
    assert list(heard["/camera_info"][0].k) == list(range(9))
    for topic in "/base/velocity", "/goal_pose":
        assert not heard[topic] and not ros.node.count_publishers(topic)
    assert player.stop() == 130
    assert "Left out /base/velocity, /goal_pose" in player.output
    assert "Traceback" not in player.output


def test_a_named_command_is_published_and_play_ends(ros, tmp_path):
    twists, clock = ros.listen(Twist, "/base/velocity"), ros.listen(Clock, "/clock")
    bag = robot_bag(tmp_path, "db3")
    player = ros.start(
        "gvf-nexting", "play", bag, "--topics", "/base/velocity", "--wait", "--clock"
    )
    ros.wait_for(lambda: len(twists) == 10 and clock and player.poll() is not None)
    assert player.returncode == 0 and twists[0].linear.x == 1
    assert clock[0].clock.sec == 1_700_000_000


@pytest.mark.parametrize(
    ("folder", "topics"),
    [
        ("tb3_scan_db3", {"/scan": LaserScan, "/odom": Odometry}),
        ("husky_ros1", {"/imu/data": Imu, "/fix": NavSatFix}),
    ],
)
def test_real_bags_reach_a_best_effort_subscriber(ros, shared_data, folder, topics):
    qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
    heard = [ros.listen(cls, topic, qos) for topic, cls in topics.items()]
    play(ros, shared_data / "recordings" / folder, "--speed", 20)
    ros.wait_for(lambda: all(len(messages) > 10 for messages in heard))
    assert all(messages[0].header.stamp.sec > 1e9 for messages in heard)
    assert not ros.node.count_publishers("/cmd_vel")


def test_long_gaps_are_shortened_and_rewinds_keep_their_order(tmp_path):
    with open_bag(write_bag(tmp_path / "bag", floats("/x", [0, 1, 9e4, 2, 3]), "db3")) as bag:
        np.testing.assert_allclose([cue.due for cue in Playlist(bag, ["/x"])], [0, 1, 6, 6, 7])
        with pytest.raises(NextingError, match="nothing to publish"):
            Playlist(bag)
