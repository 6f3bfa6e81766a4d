"""The nexting node as a real process. Start-ups are slow, so each test follows one story."""

import itertools
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import interfaces
import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import Twist
from probing import ROUNDING, Health, connect, feed, latest, nanoseconds, sensor, set_parameter
from rclpy.serialization import serialize_message
from rclpy.time import Time
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, LaserScan, Range
from sensors import imu, scan
from std_srvs.srv import Trigger

import gvf_nexting
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

GYRO = "/imu.angular_velocity.z"
FORECAST = "/nexting/forecast/h500ms"
SHOW_COMPILING = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}


def compiled_before_it_was_ready(node):
    before, after = node.output.split("ready; listening")
    return "[cache]" in before and "[cache]" not in after


def importing_from(folder):
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def install_with_no_cache(folder):
    """The environment for a copy of the package where even root can make no folder for Numba."""
    copy = folder / "install" / "gvf_nexting"
    shutil.copytree(gvf_nexting.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    blocked = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(copy / "__pycache__"))
    return {**blocked, **importing_from(copy.parent), **SHOW_COMPILING}


def test_with_no_parameters_it_follows_its_own_robots_sensors_as_they_come_and_go(ros):
    node = ros.start("nexting_node", environment=SHOW_COMPILING)
    neighbour = ros.start("nexting_node", "--ros-args", "-r", "__ns:=/other", "--")
    forecasts, theirs = (ros.listen(JointState, f"{ns}{FORECAST}") for ns in ("", "/other"))
    health = Health(ros)
    ros.wait_for(lambda: "ready;" in node.output and "ready;" in neighbour.output)

    feeds = {}
    count = itertools.count()

    def add(topic, kind, make):
        feeds[topic] = sensor(ros, kind, topic), make

    def publish():
        step = next(count)
        for publisher, make in feeds.values():
            publisher.publish(make(step))

    def until(condition):
        ros.wait_for(condition, meanwhile=publish)

    # A silent sensor holds nothing up, and the very first reading is answered.
    sensor(ros, Range, "/sonar")
    add("/imu", Imu, lambda step: imu(step / 50, stamped=False))
    connect(ros, feeds["/imu"][0], FORECAST)
    feed(ros, feeds["/imu"][0], [imu(0.25, stamped=False)], forecasts)
    assert latest(forecasts[:1])[GYRO] == 1.0
    assert nanoseconds(forecasts[0]) / 1e9 == pytest.approx(time.time(), abs=60)

    # Joints change order and come from two drivers; the scan changes its beam count.
    joints = [(["a", "b"], [1.0, 2.0]), (["b", "a"], [2.0, 1.0]), (["grip"], [3.0])]
    joints = [JointState(name=name, position=position) for name, position in joints]
    add("/joint_states", JointState, lambda step: joints[step % 3])
    add("/scan", LaserScan, lambda step: scan(180 + step % 30))
    add("/cmd_vel", Twist, lambda _: Twist())
    driver = rclpy.create_node("driver", namespace="/other", context=ros.node.context)
    feeds["/other/imu"] = driver.create_publisher(Imu, "imu", 10), lambda _: imu(0.25)
    steady = {f"/joint_states.position[{k}]": v for k, v in {"a": 1, "b": 2, "grip": 3}.items()}
    steady |= {"/scan.nearest.front": 1.0, "/scan.nearest.rear": 3.0}
    until(lambda: theirs and "skill h500ms (MSE / persistence)" in health.values("forecaster"))
    until(lambda: all(math.isfinite(latest(forecasts).get(name, math.nan)) for name in steady))
    assert {name: latest(forecasts)[name] for name in steady} == pytest.approx(steady)
    assert {name.split(".")[0] for name in latest(forecasts)} == {"/imu", "/joint_states", "/scan"}
    assert {name.split(".")[0] for name in latest(theirs)} == {"/other/imu"}
    assert "found /imu" in node.output
    assert "leaving out /other/imu" in node.output
    assert float(health.values("/imu")["rate (Hz)"]) > 0
    assert {"warm-up (%)", "mean step time (ms)", "missed ticks"} < {*health.values("forecaster")}
    assert "no messages" in health["/sonar"].message

    future_scans = ros.listen(LaserScan, "/nexting/preview/h500ms/scan")
    future_joints = ros.listen(JointState, "/nexting/preview/h500ms/joint_states")
    until(lambda: future_scans and len(latest(future_joints)) == 3)
    assert future_scans[-1].header.frame_id == "laser"
    assert latest(future_joints) == pytest.approx({"a": 1, "b": 2, "grip": 3})

    assert set_parameter(ros, "horizons", [0.5, 8.0]).successful
    assert "max_horizon" in set_parameter(ros, "horizons", [1e5]).reason
    assert "restart" in set_parameter(ros, "rate", 10.0).reason
    far = ros.listen(JointState, "/nexting/forecast/h8000ms")
    until(lambda: far and not ros.node.count_publishers("/nexting/forecast/h100ms"))

    # One sensor too big to forecast is left out, and the rest carry on.
    crowd = JointState(name=[f"j{k}" for k in range(2500)], position=[0.0] * 2500)
    add("/crowd", JointState, lambda _: crowd)
    until(lambda: "limit" in health["/crowd"].message)
    del feeds["/crowd"]

    stopped = feeds.pop("/imu")
    until(lambda: math.isnan(latest(forecasts)[GYRO]) and health["/imu"].message == "stale")
    until(lambda: latest(forecasts)["/scan.nearest.front"] == pytest.approx(1.0))
    feeds["/imu"] = stopped
    until(lambda: math.isfinite(latest(forecasts)[GYRO]))

    reply = ros.call(Trigger, "/nexting/save")
    assert GYRO in Model.load(re.search(r"/\S+\.npz", reply.message)[0]).columns
    assert (node.stop(), neighbour.stop(signal.SIGTERM)) == (0, 0)
    driver.destroy_node()
    assert "Traceback" not in node.output + neighbour.output
    assert compiled_before_it_was_ready(node)


def test_it_honours_remapping_and_sends_exactly_the_bytes_of_each_message(ros):
    rules = "imu:=/left", "/left:=/right", "sonar:=/far/sonar"
    remaps = [word for rule in rules for word in ("-r", rule)]
    ros.start("nexting_node", "--ros-args", *remaps, "--", signals="[imu, sonar]")
    sent, health = [], Health(ros)
    ros.node.create_subscription(JointState, FORECAST, sent.append, 10, raw=True)
    left, _ = sensor(ros, Imu, "/left"), sensor(ros, Range, "/far/sonar")
    ros.wait_for(lambda: sent, meanwhile=lambda: left.publish(imu(0.25)))
    ros.wait_for(lambda: "has a publisher" in health["/far/sonar"].message)

    store, kind = get_typestore(Stores.LATEST), "sensor_msgs/msg/JointState"
    forecast = store.deserialize_cdr(sent[0], kind)
    assert forecast.position[forecast.name.index(GYRO)] == 1.0
    assert sent[0][4:] == bytes(store.serialize_cdr(forecast, kind))[4:]


CONFIG = """
/**/nexting:
  ros__parameters:
    signals: [imu.angular_velocity.z]
    inputs: [imu.linear_acceleration.x]
    trigger: imu
    rate: 50
    horizons: [0.5]
    time_scales: [1.0]
    questions:
      peak: {until: imu.angular_velocity.z, above: 0.9, time_scale: 2}
      swing:
        kind: chance
        any_of:
          left: {signal: imu.angular_velocity.z, above: 0.9}
          right: {signal: imu.angular_velocity.z, below: -0.9}
        holding: [imu.linear_acceleration.x]
    checkpoint: model.npz
"""


def test_every_output_is_the_models_and_a_restart_continues_exactly(ros):
    (ros.folder / "config.yaml").write_text(CONFIG)
    arguments = "nexting_node", "--ros-args", "--params-file", "config.yaml", "--"
    names = ["forecast/h500ms", "expected_error/h500ms", "surprise", "prediction/t1000ms"]
    names += ["prediction/swing", "expected_error/peak", "prediction/peak"]
    topics = [f"/nexting/{name}" for name in names]
    heard = [ros.listen(JointState, topic) for topic in topics]
    publisher = sensor(ros, Imu, "/imu")
    messages = [imu(step / 50) for step in range(400)]
    for part in messages[:200], messages[200:]:
        ros.wait_for(lambda: not publisher.get_subscription_count())
        node = ros.start(*arguments, environment=SHOW_COMPILING)
        connect(ros, publisher, *topics)
        feed(ros, publisher, part, heard[-1])
        ros.wait_for(lambda: len({len(messages) for messages in heard}) == 1)
        assert node.stop() == 0
        assert compiled_before_it_was_ready(node)

    checkpoint = ros.folder / "model.npz"
    saved = Model.load(checkpoint)
    model = Model(saved.settings, [GYRO], ["/imu.linear_acceleration.x"], [], 50.0)
    rows = np.array([[m.angular_velocity.z, m.linear_acceleration.x] for m in messages])
    *results, answers, errors = model.run(rows)
    results += [answers["swing"], errors["peak"]]
    for published, expected in zip(heard, [*results, answers["peak"]], strict=True):
        values = [message.position[0] for message in published]
        np.testing.assert_allclose(values, expected.ravel(), **ROUNDING)
    for published in heard[:2]:
        assert [nanoseconds(m) - 500_000_000 for m in published] == [*map(nanoseconds, messages)]

    before = checkpoint.read_bytes()
    refused = ros.start("nexting_node", checkpoint=checkpoint, signals="[/odom]")
    assert refused.wait(120) == 1
    assert GYRO in refused.output
    assert "/odom" in refused.output
    assert checkpoint.read_bytes() == before


def test_a_checkpoints_sensors_may_start_late_and_learning_can_be_frozen_and_reset(ros):
    topics = {"/imu": "sensor_msgs/msg/Imu", "/sonar": "sensor_msgs/msg/Range"}
    names = ("/sonar.range", GYRO)
    model = Model(NextingSettings(signals=names), names, [], [], 50.0, topics)
    swings = np.sin(math.tau * np.arange(1000) / 50)
    model.run(np.column_stack([2 + swings, swings]))
    model.save(ros.folder / "model.npz")
    node = ros.start("nexting_node", checkpoint="model.npz", trigger="/imu")
    forecasts, publisher = ros.listen(JointState, FORECAST), sensor(ros, Imu, "/imu")
    connect(ros, publisher, FORECAST)
    swing = (imu(step / 50) for step in itertools.count(1000))

    feed(ros, publisher, itertools.islice(swing, 13), forecasts)  # up to the top of a swing
    assert tuple(forecasts[-1].name) == names
    assert math.isnan(latest(forecasts)["/sonar.range"])
    assert latest(forecasts)[GYRO] < -0.8

    publisher.publish(serialize_message(imu(0))[:40])
    ros.wait_for(lambda: "unreadable messages on /imu" in node.output)

    assert set_parameter(ros, "learning", False).successful
    assert ros.call(Trigger, "/nexting/reset").success
    feed(ros, publisher, itertools.islice(swing, 300), forecasts)
    assert latest(forecasts)[GYRO] == pytest.approx(math.sin(math.tau * 12 / 50))


def test_it_follows_a_clock_that_pauses_and_rewinds_and_reads_custom_messages(ros):
    definitions = {
        "Leg": "string name\ngeometry_msgs/Vector3 force\nfloat32[2] angles\nbool contact",
        "Gait": "std_msgs/Header header\nLeg[] legs",
    }
    folder = interfaces.provide("walker_msgs", definitions)
    from walker_msgs.msg import Gait, Leg

    signals = '["/gait.legs[hind].force.z", "/gait.legs[hind].contact", /gaits]'
    node = ros.start(
        "nexting_node",
        environment=importing_from(folder),
        signals=signals,
        rate=20,
        use_sim_time=True,
    )
    forecasts, health = ros.listen(JointState, FORECAST), Health(ros)
    clock, gaits = sensor(ros, Clock, "/clock"), sensor(ros, Gait, "/gait")
    gait = Gait(legs=[Leg(name="fore"), Leg(name="hind", contact=True)])
    gait.legs[1].force.z = 7.0
    gait.header.stamp.sec = 12345  # from another clock
    now = 1000.0

    def run():
        nonlocal now
        now += 0.025
        clock.publish(Clock(clock=Time(nanoseconds=round(now * 1e9)).to_msg()))
        gaits.publish(gait)

    def is_current():
        return forecasts and abs(nanoseconds(forecasts[-1]) / 1e9 - 0.5 - now) < 1

    ros.wait_for(lambda: "/clock" in health["forecaster"].message)
    ros.wait_for(lambda: "did you mean /gait?" in health["/gaits"].message)
    ros.wait_for(lambda: is_current() and len(forecasts) > 10, meanwhile=run)
    expected = {"/gait.legs[hind].force.z": 7.0, "/gait.legs[hind].contact": 1.0}
    assert latest(forecasts) == pytest.approx(expected)

    # While it stands still, nothing is stepped and nothing goes stale.
    reports = len(health.reports)
    ros.wait_for(lambda: len(health.reports) >= reports + 3)
    assert len({str(report.status[0].values[2]) for report in health.reports[-2:]}) == 1
    assert health["/gait"].message == "receiving"

    now = 10.0
    forecasts.clear()
    ros.wait_for(lambda: is_current() and len(forecasts) > 10, meanwhile=run)
    assert latest(forecasts) == pytest.approx(expected)
    assert node.stop() == 0


def test_with_no_numba_cache_and_a_frozen_subscriber_it_keeps_up_with_1_khz(ros):
    environment = install_with_no_cache(ros.folder)
    node = ros.start("nexting_node", environment=environment, trigger="/imu", rate=1000)
    script = f"""if True:
        import os, signal, rclpy
        from sensor_msgs.msg import JointState
        rclpy.init()
        node = rclpy.create_node("sluggard")
        freeze = lambda _: os.kill(os.getpid(), signal.SIGSTOP)
        node.create_subscription(JointState, "{FORECAST}", freeze, 1)
        rclpy.spin(node)"""
    sluggard = subprocess.Popen([sys.executable, "-c", script], env=ros.environment)
    try:
        answers, publisher = [], ros.node.create_publisher(Imu, "/imu", 1000)
        ros.node.create_subscription(JointState, FORECAST, answers.append, 1000, raw=True)
        ros.wait_for(lambda: ros.node.count_subscribers(FORECAST) == 2)
        connect(ros, publisher, FORECAST)
        messages = [serialize_message(imu(step / 1000)) for step in range(2000)]
        start = time.monotonic()
        for step, message in enumerate(messages):
            # The test itself may be held up, and must not then flood the node.
            while time.monotonic() < start + step / 1000 or step - len(answers) > 200:
                ros.executor.spin_once(timeout_sec=0.0005)
                assert time.monotonic() < start + 120
            publisher.publish(message)
        ros.wait_for(lambda: len(answers) >= 0.99 * len(messages))
        assert Path(f"/proc/{sluggard.pid}/stat").read_text().split()[2] == "T"
        assert "[cache]" not in node.output
    finally:
        sluggard.kill()  # woken to exit, it could freeze again at its next message
        sluggard.wait()


@pytest.mark.parametrize(
    ("parameters", "advice"),
    [
        ({"horizon": "[0.5]"}, "did you mean horizons?"),
        ({"checkpoint": f"{__file__}/model.npz"}, "choose a writable place"),
        ({"horizons": "[0.5, 1]"}, "one type only"),
        ({"signals": "[/imu.angular_vel]"}, "angular_velocity, angular_velocity_covariance"),
        ({"signals": "\"/imu.__class__('x')\""}, "is not a selector"),
    ],
)
def test_a_bad_parameter_stops_start_up_with_the_valid_choices(ros, parameters, advice):
    sensor(ros, Imu, "/imu")
    node = ros.start("nexting_node", **parameters)
    assert node.wait(120) == 1
    assert advice in node.output
    assert "Traceback" not in node.output
