"""TF lookups, from real /tf messages."""

import math

import interfaces
import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from gvf_nexting.ros.planner import transforms
from gvf_nexting.ros.planner.frames import Frames


@pytest.fixture
def broadcast(ros, monkeypatch):
    """A function that publishes links and waits for them, with the listener as `.heard`."""
    interfaces.provide("tf2_msgs", interfaces.TF2_MSGS)
    from tf2_msgs.msg import TFMessage

    monkeypatch.setattr(transforms, "TFMessage", TFMessage)
    node = rclpy.create_node("listener", namespace="/one", context=ros.node.context)
    ros.executor.add_node(node)

    def send(topic, *links):
        echoes = ros.listen(TFMessage, topic)
        publisher = ros.node.create_publisher(TFMessage, topic, 10)
        message = TFMessage(transforms=links)
        ros.wait_for(lambda: len(echoes) > 5, meanwhile=lambda: publisher.publish(message))
        ros.spin(0.1)  # for the copies that are still on their way

    send.now = 0.0
    send.heard = transforms.Transforms(node, lambda: send.now, timeout=1.0)
    yield send
    node.destroy_node()


def link(parent, child, shift=(0.0, 0.0, 0.0), quaternion=(0.0, 0.0, 0.0, 1.0), stamp=0):
    message = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
    message.header.stamp.sec = stamp
    t, q = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z, q.x, q.y, q.z, q.w = map(float, [*shift, *quaternion])
    return message


def test_a_lookup_goes_up_one_branch_and_down_another(broadcast):
    random, in_root, links = np.random.default_rng(0), {"a": np.eye(4)}, []
    for parent, child in ["ab", "bc", "cd", "be", "ef"]:
        step, quaternion = np.eye(4), random.normal(size=4)
        step[:3, :3], step[:3, 3] = (
            Rotation.from_quat(quaternion).as_matrix(),
            random.normal(size=3),
        )
        in_root[child] = in_root[parent] @ step
        links.append(link(f"/{parent}", child, step[:3, 3], quaternion))
    broadcast("/tf", *links, link("x", "y"), link("y", "x"))
    for outer, inner in ["df", "ad", "fa", "cc"]:
        expected = np.linalg.inv(in_root[outer]) @ in_root[inner]
        np.testing.assert_allclose(broadcast.heard.lookup(outer, inner), expected, atol=1e-9)
    with pytest.raises(transforms.MissingTransform, match='"a" and "x"'):
        broadcast.heard.lookup("a", "x")


def test_tf_in_the_namespace_shuts_out_another_robots(broadcast):
    for topic, x, stamp in ("/tf", 2, 9), ("/one/tf", 1, 5), ("/tf", 2, 10):
        broadcast(topic, link("map", "odom", (x, 0, 0), stamp=stamp))
    assert broadcast.heard.lookup("map", "odom")[0, 3] == 1


def test_a_lidar_on_its_side_is_not_believed(broadcast):
    broadcast("/tf", link("base_link", "laser", quaternion=(math.sqrt(0.5), 0, 0, math.sqrt(0.5))))
    frames = Frames(broadcast.heard, "map")
    frames.base = "base_link"
    assert frames.mount(LaserScan(header=Header(frame_id="laser"))) is None
    assert "does not scan level" in frames.problems["scan"]


def test_a_bad_update_never_replaces_a_good_link(broadcast):
    broadcast("/tf", link("map", "odom", (1, 0, 0), stamp=50))
    for bad in [
        link("map", "odom", stamp=49),
        link("", "odom", stamp=51),
        link("/odom", "odom", stamp=51),
        link("map", "odom", quaternion=(0, 0, 0, 0), stamp=51),
        link("map", "odom", (math.nan, 0, 0), stamp=51),
    ]:
        broadcast("/tf", bad)
        assert broadcast.heard.lookup("map", "odom")[0, 3] == 1
    broadcast.now = 1.5
    with pytest.raises(transforms.BadTransform, match=r"stale.*not finite"):
        broadcast.heard.lookup("map", "odom")


@pytest.mark.parametrize("now", [3.0, 51.5], ids=["a bag loops", "a simulator restarts"])
def test_stamps_may_start_again(broadcast, now):
    for broadcast.now, x, stamp in (50.0, 1, 50), (now, 2, 3):
        broadcast("/tf", link("map", "odom", (x, 0, 0), stamp=stamp))
    assert broadcast.heard.lookup("map", "odom")[0, 3] == 2


def test_a_pose_from_tf_is_as_old_as_tf_though_odom_goes_on_and_tf_repeats_itself(broadcast):
    frames = Frames(broadcast.heard, "map")
    odometry = Odometry(header=Header(frame_id="odom"))
    for broadcast.now in 50.2, 50.7:
        broadcast("/tf", link("map", "odom"), link("odom", "base_link", stamp=50))
    assert frames.locate(odometry, 50.7)[2] == pytest.approx(0.7)
    assert "TF has stopped" in frames.problems["odom"]
