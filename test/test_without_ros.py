import subprocess
import sys

import pytest


@pytest.mark.parametrize("node", ["nexting_node", "planner_node", "sim_node"])
def test_a_node_says_what_is_missing(node):
    script = (
        "import sys; sys.modules['rclpy'] = None; "
        f"from gvf_nexting.ros.executables import {node}; sys.exit({node}())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{node}: this needs ROS 2, and rclpy is missing")
