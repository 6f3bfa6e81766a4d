"""The real simulator node."""

import pytest
from driving import with_tf2_msgs
from geometry_msgs.msg import Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, LaserScan

from gvf_nexting.ros.navigation_messages import LATCHED


def test_it_obeys_commands_and_stops_when_they_do(ros):
    environment = with_tf2_msgs()
    from tf2_msgs.msg import TFMessage

    odometry, scans = ros.listen(Odometry, "/odom"), ros.listen(LaserScan, "/scan")
    imu, clock = ros.listen(Imu, "/imu"), ros.listen(Clock, "/clock")
    maps, tf = ros.listen(OccupancyGrid, "/map", LATCHED), ros.listen(TFMessage, "/tf")
    commands, forward = ros.node.create_publisher(Twist, "/cmd_vel", 1), Twist()
    forward.linear.x = 0.3
    sim = ros.start("sim_node", environment=environment, use_sim_time=True, real_time_factor=3)

    ros.wait_for(lambda: odometry and scans and imu and clock and maps and tf)
    assert maps[0].info.width * maps[0].info.resolution == pytest.approx(6)
    assert min(r for r in scans[0].ranges[:5] if r > 0) == pytest.approx(0.8, abs=0.05)
    assert imu[0].linear_acceleration.z == pytest.approx(9.81, abs=0.2)
    assert [t.child_frame_id for t in tf[0].transforms] == ["odom", "base_link"]
    ros.wait_for(
        lambda: odometry[-1].pose.pose.position.x > 1.2, meanwhile=lambda: commands.publish(forward)
    )
    ros.wait_for(lambda: abs(odometry[-1].twist.twist.linear.x) < 1e-3)
    assert sim.stop() == 0
    assert "contact" not in sim.output


def test_a_start_in_a_wall_is_refused(ros):
    sim = ros.start("sim_node", start=[3.0, 0.2, 0.0])
    assert sim.wait(timeout=120) == 1
    assert "does not fit at (3, 0.2)" in sim.output
