"""The real planner node with a walker in the room, and with a footprint."""

import pytest
from driving import Rig
from visualization_msgs.msg import MarkerArray

from gvf_nexting.sim.people import Crowd


def test_a_walker_is_published_with_a_forecast(ros):
    rig, drawn = Rig(ros), ros.listen(MarkerArray, "/planner/obstacles")
    rig.robot.world.crowd = Crowd.pacing("[[0.5, 3.0, 5.5, 3.0, 0.5]]")
    rig.publish_map()
    rig.start()
    rig.run(2.0)
    drawn.clear()
    rig.until(lambda: drawn and len(drawn[-1].markers) > 1, seconds=5)
    markers = {marker.ns: marker for marker in drawn[-1].markers}
    now, later = markers["forecast"].points[0], markers["forecast"].points[10]
    assert markers["moving"].header.frame_id == "map"
    assert (later.x - now.x, later.y) == pytest.approx((1.0, 3.0), abs=0.3)
    assert markers["error in 1 s"].scale.x < markers["error in 3 s"].scale.x


def test_a_bad_footprint_stops_start_up_with_the_reason(ros):
    node = ros.start("planner_node", footprint='"[[0.4, 0.2], [0.4, -0.2]]"')
    assert node.wait(timeout=120) == 1
    assert "it has 2 corners" in node.output
    assert "Traceback" not in node.output
