"""Telling a late reading from one that another clock has stamped."""

import pytest
from rclpy.time import Time
from std_msgs.msg import Header

from gvf_nexting.ros.planner.stamps import Stamps


@pytest.mark.parametrize(
    ("now", "odom", "scan", "age"),
    [
        pytest.param(100, 100, 99.8, 0.2, id="on time"),
        pytest.param(100, 100, 98, 2.0, id="late"),
        pytest.param(5, 5, 0, 0.0, id="unstamped, early in a simulation"),
        pytest.param(100, 0, 98, 0.0, id="no witness"),
        pytest.param(100, 98, 98, 0.0, id="a robot whose clock is behind"),
        pytest.param(100, 99.75, 99.5, 0.0, id="a robot whose clock is a little behind"),
        pytest.param(1e9, 1e9, 30, 0.0, id="a lidar that counts from its boot"),
        pytest.param(100, 100, 105, 0.0, id="a lidar whose clock is ahead"),
    ],
)
def test_a_scans_age(now, odom, scan, age):
    stamps = Stamps()
    assert stamps.age("odom", Header(stamp=Time(seconds=odom).to_msg()), now) <= 0.25
    header = Header(stamp=Time(seconds=scan).to_msg())
    assert stamps.age("scan", header, now) == pytest.approx(age)
    assert bool(stamps.problems) == (age > 1)
