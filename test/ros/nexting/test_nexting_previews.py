import math

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from sensors import scan

from gvf_nexting.ros.nexting.previews import future_joints, future_scan


def test_a_future_scan_moves_each_sector_and_invents_no_reading():
    present = scan(360)
    forecasts = {("nearest", "front"): 0.75, ("nearest", "left"): 3.5, ("ranges", "[0]"): 2.0}
    future = future_scan(present, forecasts)
    assert future.header == present.header
    assert [future.ranges[beam] for beam in (175, 195, 270, 0)] == [0.75, 2.75, 3.5, 2.0]
    assert np.isnan([future.ranges[beam] for beam in (180, 181, 182, 90)]).all()
    assert present.ranges[175] == 1.0


def test_future_joints_leave_out_what_has_no_forecast():
    forecasts = {
        ("position", "[elbow]"): 0.5,
        ("position", "[0]"): 0.25,
        ("position", "[finger]"): math.nan,
        ("velocity", "[elbow]"): 1.0,
    }
    future = future_joints(JointState(name=["wrist", "elbow"]), forecasts)
    assert future.name == ["elbow", "wrist"]
    assert list(future.position) == pytest.approx([0.5, 0.25])
    assert not future.velocity
