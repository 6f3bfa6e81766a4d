"""Nodes that start with nothing compiled, and the command that compiles ahead of time."""

import math
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from probing import ROUNDING, feed, latest, nanoseconds, sensor
from sensor_msgs.msg import Imu, JointState
from sensors import imu

from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

GYRO = "/imu.angular_velocity.z"
FORECAST = "/nexting/forecast/h500ms"


def start_cold(ros, executable, **parameters):
    """The node, and the process id of its compiler, which is held still."""
    environment = {"NUMBA_CACHE_DIR": str(ros.folder / "cache")}
    node = ros.start(executable, environment=environment, **parameters)

    def children():
        files = Path(f"/proc/{node.pid}/task").glob("*/children")
        return "compiling, once" in node.output and [
            p for f in files for p in f.read_text().split()
        ]

    compiler = int(ros.wait_for(children)[0])
    os.kill(compiler, signal.SIGSTOP)
    return node, compiler


def saved_model(ros):
    settings = NextingSettings(signals=(GYRO,), inputs=("none",))
    model = Model(settings, [GYRO], [], [], 50.0, {"/imu": "sensor_msgs/msg/Imu"})
    model.run(np.sin(math.tau * np.arange(100) / 50)[:, None])
    model.save(ros.folder / "model.npz")
    return model


@pytest.mark.parametrize(
    ("executable", "number"),
    [
        ("nexting_node", signal.SIGINT),
        ("planner_node", signal.SIGTERM),
        ("sim_node", signal.SIGINT),
    ],
)
def test_a_signal_ends_a_node_and_its_compiler(ros, executable, number):
    saved_model(ros)
    before = (ros.folder / "model.npz").read_bytes()
    parameters = {"checkpoint": "model.npz"} if executable == "nexting_node" else {}
    node, compiler = start_cold(ros, executable, **parameters)
    assert node.stop(number) == 0
    assert not Path(f"/proc/{compiler}").exists()
    assert "Traceback" not in node.output
    assert (ros.folder / "model.npz").read_bytes() == before


def test_readings_are_echoed_while_it_compiles_and_learned_from_afterwards(ros):
    model = saved_model(ros)
    node, compiler = start_cold(ros, "nexting_node", checkpoint="model.npz", trigger="/imu")
    try:
        forecasts, publisher = ros.listen(JointState, FORECAST), sensor(ros, Imu, "/imu")
        ros.wait_for(lambda: publisher.get_subscription_count())
        ros.wait_for(lambda: ros.node.count_publishers(FORECAST))
        ros.spin(1.0)
        messages = [imu(step / 50) for step in range(100, 314)]
        feed(ros, publisher, messages[:-1], forecasts)
    finally:
        os.kill(compiler, signal.SIGCONT)
    readings = [message.angular_velocity.z for message in messages]
    assert [forecast.position[0] for forecast in forecasts] == readings[:-1]
    assert nanoseconds(forecasts[0]) == nanoseconds(messages[0]) + 500_000_000

    ros.wait_for(lambda: "ready;" in node.output, timeout=600)
    assert node.stop() == 0
    model.run(np.array(readings[:-1])[:, None])
    learned = Model.load(ros.folder / "model.npz").forecaster
    assert learned.steps == model.forecaster.steps
    np.testing.assert_allclose(
        learned.forecast([0.5]), model.forecaster.forecast([0.5]), **ROUNDING
    )


def test_after_the_compile_command_no_node_compiles(ros):
    assert ros.start("gvf-nexting", "compile").wait(900) == 0
    show = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    forecasts = ros.listen(JointState, FORECAST)
    question = {"questions.wall.until": "/scan.nearest.front", "questions.wall.below": 0.5}
    nodes = [
        ros.start("sim_node", environment=show),
        ros.start("planner_node", environment=show),
        ros.start("nexting_node", environment=show, **question),
    ]
    ros.wait_for(lambda: "ready;" in nodes[1].output and " Hz, stepping" in nodes[2].output)
    ros.wait_for(lambda: len(latest(forecasts)) > 20)
    for node in nodes:
        assert node.stop() == 0
        assert "data loaded" in node.output
        assert "data saved" not in node.output
