"""TF lookups, from real /tf messages."""

import math

import interfaces
import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import TransformStamped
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

    send.heard = transforms.Transforms(node, lambda: 0.0, timeout=1.0)
    yield send
    node.destroy_node()


def link(parent, child, shift=(0.0, 0.0, 0.0), quaternion=(0.0, 0.0, 0.0, 1.0)):
    message = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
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
    broadcast("/one/tf", link("map", "odom", (1, 0, 0)))
    broadcast("/tf", link("map", "odom", (2, 0, 0)))
    assert broadcast.heard.lookup("map", "odom")[0, 3] == 1


def test_a_lidar_on_its_side_is_not_believed(broadcast):
    broadcast("/tf", link("base_link", "laser", quaternion=(math.sqrt(0.5), 0, 0, math.sqrt(0.5))))
    frames = Frames(broadcast.heard, "map")
    frames.base = "base_link"
    assert frames.mount(LaserScan(header=Header(frame_id="laser"))) is None
    assert "does not scan level" in frames.problems["scan"]
