"""`gvf-nexting demo`, as a user with no terminal runs it."""

import re
import signal
from pathlib import Path

from PIL import Image


def started(ros):
    """A demo that is under way, and its nodes' process ids."""
    scratch = ros.folder / "tmp"
    scratch.mkdir()
    demo = ros.start("gvf-nexting", "demo", environment={"TMPDIR": str(scratch)})
    ros.wait_for(lambda: any("simulating" in log.read_text() for log in scratch.glob("*/sim.out")))
    nodes = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
    assert len(nodes) == 3
    assert all(map(is_running, nodes))
    return demo, nodes


def is_running(pid):
    try:
        return "zombie" not in Path("/proc", pid, "status").read_text()
    except OSError:
        return False


def test_it_ends_by_itself_and_leaves_the_users_things_alone(ros):
    earlier = ros.folder / "gvf-nexting-demo.png"
    earlier.write_text("mine")
    saved_files = ros.folder / "home"
    demo = ros.start(
        "gvf-nexting", "demo", "--trips", 1, environment={"ROS_HOME": str(saved_files)}
    )
    heard = set()
    ros.wait_for(
        lambda: demo.poll() is not None,
        timeout=600,
        meanwhile=lambda: heard.update(ros.node.get_node_names()),
    )
    assert demo.returncode == 0, demo.output
    assert re.search(r"Trip 1: 4\.\d m in \d+ s; the planner predicted \d+ s", demo.output)
    assert re.search(r"speed, m/s( +-?\d+\.\d\d){7}", demo.output)
    assert "\x1b" not in demo.output
    assert Image.open(ros.folder / "gvf-nexting-demo-2.png").width >= 500
    assert earlier.read_text() == "mine"
    assert not saved_files.exists()
    assert heard == {"probe"}


def test_ctrl_c_leaves_nothing_behind(ros):
    demo, nodes = started(ros)
    assert demo.stop(signal.SIGINT) == 130
    assert not any(map(is_running, nodes))
    assert not list((ros.folder / "tmp").iterdir())
    assert "Traceback" not in demo.output


def test_its_nodes_end_even_if_it_is_killed(ros):
    demo, nodes = started(ros)
    demo.kill()
    ros.wait_for(lambda: not any(map(is_running, nodes)))
