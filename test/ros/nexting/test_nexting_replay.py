"""The node beside `evaluate`, `play` and the manual."""

import csv
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from probing import ROUNDING, connect, feed, latest, sensor
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import Imu, JointState, LaserScan
from sensors import imu, scan
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from gvf_nexting.cli.main import main
from gvf_nexting.common import parameters
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

FORECAST = "/nexting/forecast/h500ms"
GYRO = "/imu.angular_velocity.z"
MANUAL = (Path(__file__).parents[3] / "docs" / "robot.md").read_text()


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def write_bag(path, entries):
    with Writer(path, version=8) as writer:
        store, connections = get_typestore(Stores.LATEST), {}
        for topic, time, message in entries:
            if topic not in connections:
                kind = f"sensor_msgs/msg/{type(message).__name__}"
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], round(time * 1e9), serialize_message(message))


def test_a_jittery_lossy_bag_played_to_it_gives_the_steps_and_forecasts_of_evaluate(ros):
    random = np.random.default_rng(0)
    times = 100 + np.flatnonzero(random.random(400) > 0.02) / 50
    times += random.uniform(0, 0.002, len(times))
    bag, table = ros.folder / "bag", ros.folder / "predictions.csv"
    write_bag(bag, [("/imu", time + random.uniform(0, 0.01), imu(time)) for time in times])
    main(["evaluate", str(bag), "--predictions", str(table)])
    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 400 > len(times)

    node = ros.start("nexting_node")
    forecasts = ros.listen(JointState, FORECAST)
    connect(ros, sensor(ros, Imu, "/imu"), FORECAST)
    player = ros.start("gvf-nexting", "play", bag, "--wait")
    ros.wait_for(lambda: player.poll() == 0 and math.isnan(latest(forecasts).get(GYRO, 0)))
    saved = re.search(r"/\S+\.npz", ros.call(Trigger, "/nexting/save").message)[0]
    assert Model.load(saved).forecaster.steps == len(rows), node.output

    # For its first seconds the node measures the rate, and repeats the readings.
    live = [forecast.position for forecast in forecasts if not np.isnan(forecast.position).all()]
    expected = [[float(row[f"forecast/h500ms:{n}"]) for n in forecasts[-1].name] for row in rows]
    np.testing.assert_allclose(live[-200:], expected[-200:], **ROUNDING)


def test_in_trigger_mode_it_gives_the_numbers_that_evaluate_does(ros):
    entries = []
    for step in range(300):
        time = 100 + step / 50 + 5 * (step >= 200)  # with a gap
        if step >= 20 and step % 10 == 0:  # a slower topic, which starts late
            entries.append(("/scan", time - 0.01, scan(100 + step, front=2 + math.sin(time))))
        entries.append(("/imu", time, imu(time)))
    bag, table = ros.folder / "bag", ros.folder / "predictions.csv"
    write_bag(bag, entries)
    ros.start("nexting_node", trigger="/imu", rate=50)
    main(["evaluate", str(bag), "--trigger", "/imu", "--rate", "50", "--predictions", str(table)])

    forecasts = ros.listen(JointState, FORECAST)
    imus, scans = sensor(ros, Imu, "/imu"), sensor(ros, LaserScan, "/scan")
    connect(ros, scans, FORECAST)
    connect(ros, imus, FORECAST)
    for topic, _, message in entries:
        if topic == "/imu":
            feed(ros, imus, [message], forecasts)
        else:
            scans.publish(message)
            ros.call(Trigger, "/nexting/save")  # a round trip, so the scan has arrived

    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(forecasts[-1].name) == 9 + 8
    # Until the scan starts, `evaluate` has eight empty columns that the node cannot know of.
    for row, forecast in zip(rows[20:], forecasts[20:], strict=True):
        expected = np.array([float(row[f"forecast/h500ms:{name}"]) for name in forecast.name])
        live = np.array(forecast.position)
        live[9:] = np.where(np.isnan(live[9:]), expected[9:], live[9:])  # stale, if the test stalls
        np.testing.assert_allclose(live, expected, **ROUNDING)
    assert sum(np.isfinite(forecast.position).all() for forecast in forecasts) > 200


@pytest.mark.parametrize(
    ("recording", "signal"),
    [("tb3_scan_db3", "/scan.nearest.front"), ("husky_ros1", "/imu/data.angular_velocity.z")],
)
def test_a_real_bag_played_into_the_default_node_gives_forecasts(
    ros, shared_data, recording, signal
):
    node = ros.start("nexting_node")
    forecasts = ros.listen(JointState, FORECAST)
    ros.start("gvf-nexting", "play", shared_data / "recordings" / recording, "--wait", "--loop")
    ros.wait_for(lambda: " Hz, stepping on " in node.output)
    forecasts.clear()
    ros.wait_for(
        lambda: len(forecasts) > 10 and math.isfinite(latest(forecasts).get(signal, np.nan))
    )
    assert any("odom" in name for name in forecasts[-1].name)
    saved = re.search(r"/\S+\.npz", ros.call(Trigger, "/nexting/save").message)[0]
    assert Model.load(saved).forecaster.steps > 10


def test_the_manuals_subscriber_takes_out_most_of_a_delay(ros):
    command = next(block for block in blocks("sh") if "ros2 run" in block)
    ros.start(*command.split()[3:])
    undelay = subprocess.Popen([sys.executable, "-c", *blocks("py")], env=ros.environment)
    try:
        estimates, publisher = ros.listen(Float64, "/yaw_rate_now"), sensor(ros, Imu, "/imu")
        forecasts = ros.listen(JointState, "/nexting/forecast/h50ms")
        connect(ros, publisher, "/nexting/forecast/h50ms")
        while len(estimates) < 600:
            assert undelay.poll() is None
            feed(ros, publisher, [imu(len(forecasts) / 100)], forecasts)
        last = latest(forecasts)["/imu.angular_velocity.z"]
        ros.wait_for(lambda: estimates[-1].data == last)
    finally:
        undelay.terminate()
        undelay.wait()
    times = np.arange(len(forecasts))[-100:] / 100
    truth, delayed = np.sin(math.tau * (times + 0.05)), np.sin(math.tau * times)
    estimated = [estimate.data for estimate in estimates[-100:]]
    assert np.abs(estimated - truth).max() < 0.25 * np.abs(delayed - truth).max()


@pytest.mark.parametrize("text", blocks("yaml"))
def test_the_manuals_parameter_files_are_valid(text, tmp_path):
    (tmp_path / "nexting.yaml").write_text(text)
    values = parameters.read_file(tmp_path / "nexting.yaml", "nexting")
    assert parameters.build(NextingSettings, values) != NextingSettings()
