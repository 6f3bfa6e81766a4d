"""ULog, Parquet, JSON in MCAP, and what `ros2 topic echo` prints."""

import json
import math
import re
import struct
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from bag_writing import START, replay
from mcap.writer import Writer
from pyulog import ULog

from gvf_nexting import NextingError
from gvf_nexting.recordings.bags.playlist import Playlist
from gvf_nexting.recordings.opening import open_bag

STEPS = np.arange(60)
YAWS = STEPS / 100


def quaternion(i):
    return {"x": 0.0, "y": 0.0, "z": math.sin(i / 200), "w": math.cos(i / 200)}


def header(i):
    return {"stamp": {"sec": 7 + i // 50, "nanosec": i % 50 * 20_000_000}, "frame_id": "base"}


def write_ulog(path):
    def record(kind, data):
        return struct.pack("<HB", len(data), ord(kind)) + data

    parts = [
        b"ULog\x01\x12\x35\x01" + bytes(8),
        record("F", b"esc:int32_t rpm;char[2] label;uint8_t[2] _padding0;"),
        record("F", b"vehicle_attitude:uint64_t timestamp;float[4] q;esc[2] esc;"),
        record("F", b"actuator_motors:uint64_t timestamp;double thrust;"),
        record("A", b"\0\0\0vehicle_attitude"),
        record("A", b"\1\1\0actuator_motors"),
    ]
    for i in STEPS.tolist():
        time, q = 3_500_000 + 20_000 * i, quaternion(i)
        fields = 0, time, q["w"], 0, 0, q["z"], i, -i
        parts += [record("D", struct.pack("<HQ4fi4xi4x", *fields))]
        parts += [record("D", struct.pack("<HQd", 1, time, i / 2))]
    path.write_bytes(b"".join(parts))
    return path


def test_a_ulog_gives_its_topics(tmp_path):
    stream = replay(write_ulog(tmp_path / "a.ulg"), [], ["/actuator_motors_1"])
    names = [name.removeprefix("/vehicle_attitude.") for name in stream.signals]
    assert names == ["esc[0].rpm", "esc[1].rpm", "q_roll", "q_pitch", "q_yaw"]
    assert stream.rate == 50 and stream.angles == stream.signals[2:]
    expected = np.outer(STEPS, [1, -1, 0, 0, 0.01, 0.5])
    np.testing.assert_allclose(stream.rows, expected, atol=1e-6)
    assert replay(tmp_path).commands == ("/actuator_motors_1",)


def test_a_real_ulog_reads_as_pyulog_reads_it(shared_data):
    path = shared_data / "formats/px4_ulog/sample.ulg"
    readings = replay(path, ["/sensor_combined.gyro_rad[2]"], trigger="/sensor_combined").rows
    expected = ULog(str(path)).get_dataset("sensor_combined").data["gyro_rad[2]"]
    np.testing.assert_array_equal(readings[np.isfinite(readings)], expected)


def write_episodes(folder, count):
    (folder / "data/chunk-000").mkdir(parents=True)
    (folder / "meta").mkdir()
    features = {"observation.state": {"names": {"motors": ["elbow", "jaw"]}}, "action": {}}
    (folder / "meta/info.json").write_text(json.dumps({"features": features}))
    for episode in range(count):
        columns = {
            "observation.state": pa.array([[i, episode] for i in STEPS], pa.list_(pa.float32(), 2)),
            "observation.image": [{"bytes": b"\x89PNG", "path": "a.png"}] * 60,
            "action": [[-i] for i in STEPS],
            "timestamp": np.float32(STEPS / 30),
            "frame_index": STEPS,
            "episode_index": [episode] * 60,
            "task_index": [0] * 60,
        }
        pq.write_table(pa.table(columns), folder / f"data/chunk-000/episode_{episode:06}.parquet")
    return folder


def test_a_lerobot_dataset_gives_its_episodes_in_turn(tmp_path):
    stream = replay(write_episodes(tmp_path, 3))
    assert stream.signals == ("observation.state[elbow]", "observation.state[jaw]")
    assert stream.rate == 30 and stream.commands == ("action[0]",)
    assert stream.rows.tolist() == [[i, episode] for episode in range(3) for i in STEPS]
    assert "jumps back 2 times" in stream.text
    assert replay(tmp_path, [], ["action"]).rows[:60, 2].tolist() == (-STEPS).tolist()


def test_parquet_may_have_dates_structs_and_holes(tmp_path):
    columns = {
        "pose": [None if i == 5 else quaternion(i) for i in STEPS],
        "ticks": [[i] * (1 + i % 2) if i != 7 else None for i in STEPS],
        "when": pa.array(START // 1000 + 20_000 * STEPS, pa.timestamp("us", "UTC")),
        "on": [True] * 60,
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=7)
    stream = replay(tmp_path)
    rows = dict(zip(stream.signals, stream.rows.T, strict=True))
    np.testing.assert_allclose(rows["pose.yaw"], np.where(STEPS == 5, np.nan, YAWS))
    np.testing.assert_array_equal(
        rows["ticks[1]"], np.where((STEPS % 2) & (STEPS != 7), STEPS, np.nan)
    )
    assert stream.rate == 50 and rows["on"].all()


@pytest.mark.parametrize("name", ["a.ulg", "data/chunk-000/episode_000000.parquet"])
def test_damage_gives_rows_or_a_plain_error(tmp_path, name, capsys):
    write_ulog(write_episodes(tmp_path, 1) / "a.ulg")
    whole, random = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    for place in random.integers(8, len(whole), size=12):
        for damaged in whole[:place], whole[:place] + random.bytes(9) + whole[place + 9 :]:
            (tmp_path / name).write_bytes(damaged)
            try:
                assert len(replay(tmp_path / name).rows)
            except NextingError as error:
                assert re.search("cannot read|holds no|time", str(error))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("write", "reader", "library"),
    [
        (lambda path: write_ulog(path / "a.ulg"), "bags.ulog_storage", "pyulog"),
        (lambda path: write_episodes(path, 1), "tables.parquet", "pyarrow"),
    ],
)
def test_a_missing_library_is_named_with_its_command(tmp_path, monkeypatch, write, reader, library):
    path = write(tmp_path)
    monkeypatch.delitem(sys.modules, f"gvf_nexting.recordings.{reader}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(NextingError, match=f"pip install {library}"):
        replay(path)


def write_channel(path, encoding, messages, schema=0):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = schema and writer.register_schema(*schema)
        channel = writer.register_channel("wheel 1", encoding, schema)
        for i, data in enumerate(messages):
            writer.add_message(channel, START + i * 20_000_000, data, 0)
        writer.finish()
    return path


def test_json_fields_may_come_late_or_be_missing(tmp_path):
    documents = [{"time": i, "speed [m/s]": i, "tilt": quaternion(i), "id": "x"} for i in range(60)]
    documents[3]["speed [m/s]"] = documents[4]["tilt"] = None
    documents[50]["late"] = True
    messages = [json.dumps(document).encode() for document in documents]
    stream = replay(write_channel(tmp_path / "a.mcap", "json", [*messages, b'{"cut']))
    rows = dict(zip(stream.signals, stream.rows[:60].T, strict=True))
    assert len(rows) == 5 and rows["/wheel_1.late"][50] == 1 and "1 damaged" in stream.text
    np.testing.assert_array_equal(rows["/wheel_1.speed_m_s"], np.where(STEPS == 3, np.nan, STEPS))
    np.testing.assert_allclose(rows["/wheel_1.tilt.yaw"], np.where(STEPS == 4, np.nan, YAWS))


@pytest.mark.parametrize(
    ("encoding", "definition", "data", "cause"),
    [
        ("protobuf", b"", b"\x08\1", '"protobuf".* export it as CSV'),
        ("cdr", b"float64 speed", b"\0\7\0\0" + bytes(8), "XCDR2"),
        ("cdr", b"wstring label\nint32 n", b"\0\1\0\0\1\0\0\0a\0\0\0\5\0\0\0", "wstring"),
    ],
)
def test_what_cannot_be_decoded_is_named(tmp_path, encoding, definition, data, cause):
    schema = "acme/msg/Wheel", "ros2msg", definition
    with pytest.raises(NextingError, match=cause):
        replay(write_channel(tmp_path / "a.mcap", encoding, [data] * 9, schema))


def echo(messages, **style):
    return "".join(yaml.dump(m, sort_keys=False, **style) + "---\n" for m in messages)


def read_echo(tmp_path, text, **options):
    (tmp_path / "arm.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return replay(tmp_path / "arm.txt", options=options)


JOINTS = [
    {"header": header(i), "name": ["1", "b"][:: (-1) ** i], "position": [1e-05, i][:: (-1) ** i]}
    for i in range(60)
]
LOST = "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n"
ECHOES = {
    "ROS 2": echo(JOINTS),
    "ROS 1": echo(JOINTS, default_flow_style=None)
    .replace("nanosec", "nsec")
    .replace("sec:", "secs:")
    .replace("1.0e-05", "1e-05"),
    "flow style": echo(JOINTS, default_flow_style=True, width=999),
    "PowerShell": echo(JOINTS).replace("\n", "\r\n").encode("utf-16"),
    "a terminal": f"me@bot:~$ ros2 topic echo /arm\n{echo(JOINTS[:9])}{LOST}{echo(JOINTS[9:])}^C",
    "cut short": echo(JOINTS) + echo(JOINTS[:1])[:-9],
}


@pytest.mark.parametrize("name", ECHOES)
def test_an_echo_reads_the_same_however_it_was_printed(tmp_path, name):
    stream = read_echo(tmp_path, ECHOES[name])
    assert stream.signals == ("/arm.position[1]", "/arm.position[b]") and stream.rate == 50
    assert stream.rows.tolist() == [[1e-05, i] for i in STEPS]
    assert stream.recording.partial == (name == "cut short")


@pytest.mark.parametrize("text", ["data: {}\n---\n", "{}\n---\n"])
def test_an_echo_with_no_stamps_asks_for_the_rate(tmp_path, text):
    text = "".join(map(text.format, STEPS))
    with pytest.raises(NextingError, match="--row-rate"):
        read_echo(tmp_path, text)
    stream = read_echo(tmp_path, text, row_rate=20)
    assert stream.rate == 20 and stream.rows[:, 0].tolist() == STEPS.tolist()


def scan(i):
    angles = {"angle_min": 0.0, "angle_max": 6.27, "angle_increment": math.tau / 360}
    limits = {"time_increment": 0.0, "scan_time": 0.2, "range_min": 0.1, "range_max": 99.0}
    beams = {"ranges": [i + 1.0, *[math.inf] * 127, "..."], "intensities": []}
    return {"header": header(i), **angles, **limits, **beams}


def as_csv(value):
    parts = value.values() if isinstance(value, dict) else value
    return ",".join(map(as_csv, parts)) if isinstance(value, (dict, list)) else str(value)


def odometry(i):
    still, spread = dict.fromkeys("xyz", 0.0), [0.0] * 36
    pose = {"position": {**still, "x": i + 1.0}, "orientation": quaternion(i)}
    twist = {"linear": still, "angular": dict(still)}
    return {
        "header": header(i),
        "child_frame_id": "base",
        "pose": {"pose": pose, "covariance": spread},
        "twist": {"twist": twist, "covariance": list(spread)},
    }


def joints(i):
    return {"header": header(i), "name": ["a"], "position": [], "velocity": [i + 1.0], "effort": []}


@pytest.mark.parametrize(
    "show", [echo, lambda messages: "".join(as_csv(m) + "\n" for m in messages)]
)
@pytest.mark.parametrize(
    ("make", "count", "signal"),
    [(odometry, 12, "position.x"), (scan, 4, "nearest.front"), (joints, 1, "velocity")],
)
def test_an_echo_of_a_standard_type_gives_a_bags_signals(tmp_path, show, make, count, signal):
    stream = read_echo(tmp_path, show([make(i) for i in range(60)]))
    column = next(c for c, name in enumerate(stream.signals) if signal in name)
    assert len(stream.signals) == count and stream.rate == 50
    assert stream.rows[:, column].tolist() == (STEPS + 1).tolist()
    assert ("--full-length" in stream.text) == (make is scan)


@pytest.mark.parametrize(("other", "cause"), [("c,d,1,2,,", "mix joints"), ("c,1,,", "in length")])
def test_two_arms_in_a_csv_echo_are_refused(tmp_path, other, cause):
    text = "".join(f"7,{i * 10**7},,{other if i % 2 else 'a,b,1,2,,'}\n" for i in range(60))
    with pytest.raises(NextingError, match=cause):
        read_echo(tmp_path, text)


def test_an_echo_is_not_played(tmp_path):
    (tmp_path / "odom.txt").write_text(echo([odometry(i) for i in range(3)]))
    with open_bag(tmp_path) as bag, pytest.raises(NextingError, match="recorded as text"):
        Playlist(bag)
