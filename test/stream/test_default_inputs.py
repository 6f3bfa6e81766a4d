"""Commands become inputs by one rule, in the node's stream and in `evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from test_live_stream import Rig

from gvf_nexting import NextingError
from gvf_nexting.cli.main import main
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.commands import default_inputs, drives

TWIST = "geometry_msgs/msg/Twist"


@pytest.mark.parametrize(
    ("topic", "kind", "expected"),
    [
        ("/cmd_vel", TWIST, True),
        ("/drive", "ackermann_msgs/msg/AckermannDriveStamped", True),
        ("/position_controller/commands", "std_msgs/msg/Float64MultiArray", True),
        ("/joint_command", "sensor_msgs/msg/JointState", True),
        ("/goal_pose", "geometry_msgs/msg/PoseStamped", False),
        ("/joy", "sensor_msgs/msg/Joy", False),
        ("/arm/command", "trajectory_msgs/msg/JointTrajectory", False),
        ("/command_center/scan", "sensor_msgs/msg/LaserScan", False),
        ("/nexting/now/joint_command", "sensor_msgs/msg/JointState", False),
        ("/velocity", TWIST, False),
    ],
)
def test_what_drives_a_machine(topic, kind, expected):
    assert drives(topic, kind) == expected


def test_only_the_last_velocity_in_a_chain_is_taken_and_only_what_fits():
    chain = {"/cmd_vel_nav": 6, "/cmd_vel_smoothed": 6, "/gripper/command": 1, "/led/command": 300}
    assert default_inputs(chain | {"/cmd_vel": 6}) == ["/cmd_vel", "/gripper/command"]
    assert "/cmd_vel_nav" in default_inputs(chain | {"/cmd_vel": 0})


def test_the_node_resumes_a_model_without_commands_and_gains_them():
    rig = Rig(rate=50.0)
    rig.swing(10, 30)
    resumed = Rig(Model.from_state(rig.stream.model.state()), rate=50.0)
    resolver = resumed.stream.resolver
    assert resolver.finds_commands and resolver.discover_command("/cmd_vel")
    resolver.expect("/cmd_vel", TWIST, Twist())
    resumed.stream.hear("/cmd_vel", Twist(), 48, 30 * 10**9)
    resumed.swing(30, 32)
    assert len(resumed.forecaster.inputs) == 6 and resumed.forecaster.steps >= 1100
    assert resumed.error() < 0.2  # persistence's is 0.9


def test_none_stands_alone():
    with pytest.raises(NextingError, match='"none" among others'):
        NextingSettings(inputs=("none", "/cmd_vel"))


@pytest.fixture
def evaluate(tmp_path, capsys):
    table = np.column_stack([np.arange(300) / 10, np.random.default_rng(0).normal(size=(300, 2))])
    np.savetxt(tmp_path / "log.csv", table, delimiter=",", header="time,a,cmd_u", comments="")

    def run(*flags):
        assert main(["evaluate", str(tmp_path / "log.csv"), "--json", *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out)["inputs"]

    return run


def test_evaluate_takes_commands_unless_told_otherwise(evaluate):
    assert evaluate() == evaluate("--signals", "a") == ["cmd_u"]
    assert evaluate("--inputs", "none") == evaluate("--signals", "a", "cmd_u") == []


def test_a_released_model_resumes_and_gains_the_commands(evaluate, tmp_path):
    stored, saved = Path(__file__).parents[1] / "stored" / "model-1.npz", tmp_path / "new.npz"
    assert evaluate("--load", stored, "--frozen") == []
    assert evaluate("--load", stored, "--inputs", "none") == []
    assert evaluate("--load", stored, "--save", saved) == ["cmd_u"]
    assert Model.load(saved).forecaster.steps > Model.load(stored).forecaster.steps + 290
    assert main(["evaluate", str(tmp_path / "log.csv"), f"--load={saved}", "--inputs=none"]) != 0
