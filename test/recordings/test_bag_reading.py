import json
import re
import shutil
import sqlite3
import tracemalloc

import numpy as np
import pytest
from bag_writing import ROS1, ROS2, START, WHEEL, floats, message, replay, write_bag
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.typesys import Stores, get_typestore

from gvf_nexting import NextingError
from gvf_nexting.cli.main import main
from gvf_nexting.recordings.bags.definitions import Decoder
from gvf_nexting.recordings.opening import open_recording
from gvf_nexting.stream.replay import RowStream
from gvf_nexting.stream.signals.extractors import RowExtractor

RAMP = floats("/x", np.arange(600) / 100)
FLOAT = "std_msgs/msg/Float64"


def is_ramp(stream, length=600):
    return stream.rows[:, 0].tolist() == list(range(length))


def snapshot(folder):
    return {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in folder.rglob("*") if f.is_file()}


def write_mcap(path, count=600, **options):
    with path.open("wb") as file:
        writer = Writer(file, **{"chunk_size": 2048, **options})
        writer.start("ros2")
        channel = writer.register_channel(
            "/x", "cdr", writer.register_schema(FLOAT, "ros2msg", b"float64 data")
        )
        for i in range(count):
            writer.add_message(channel, START + i * 10**7, b"\0\1\0\0" + np.float64(i).tobytes(), 0)
        writer.finish()
    return path


def forget_definitions(bag):
    database = sqlite3.connect(next(bag.glob("*.db3")), isolation_level=None)
    database.execute("DROP TABLE message_definitions")
    database.close()
    return bag


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("ros1", c) for c in (None, "bz2", "lz4")]
    + [(kind, c) for kind in ("mcap", "db3") for c in (None, "file", "message")]
    + [("mcap", "storage")],
)
def test_every_container_and_compression(tmp_path, kind, compression):
    path = write_bag(tmp_path / "bag", RAMP, kind, compression)
    path = path.rename(tmp_path / f"what? #1{path.suffix}")
    before = snapshot(tmp_path)
    stream = replay(path)
    assert is_ramp(stream) and stream.rate == 100 and stream.notes == []
    assert stream.stamps[0] == START
    assert is_ramp(replay(stream.recording.files[0]))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"use_chunking": False},
        {"index_types": IndexType.NONE},
        {"index_types": IndexType.CHUNK},
        {"use_statistics": False},
        {"repeat_schemas": False, "repeat_channels": False},
    ],
)
def test_every_layout_of_mcap(tmp_path, options):
    stream = replay(write_mcap(tmp_path / "a.mcap", **options))
    assert is_ramp(stream) and not stream.recording.partial


def test_split_files_are_read_in_numeric_order_and_a_missing_one_is_reported(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    for part in range(12):
        source = write_bag(tmp_path / f"bag_{part}", RAMP[50 * part : 50 * part + 50])
        shutil.move(next(source.glob("*.mcap")), bag)
    assert is_ramp(replay(bag))
    listing = "".join(f"    - bag_{part}.mcap\n" for part in range(13))
    (bag / "metadata.yaml").write_text(f"info:\n  relative_file_paths:\n{listing}")
    assert "lacks bag_12.mcap" in replay(bag).text
    write_bag(tmp_path / "other", RAMP[:2])
    with pytest.raises(NextingError, match="several recordings; name one of bag, other"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    ("options", "zeros"),
    [
        ({}, 0),
        ({}, 4096),
        ({"compression": CompressionType.NONE}, 4096),
        ({"use_chunking": False}, 0),
    ],
)
def test_a_truncated_mcap_gives_its_intact_part(tmp_path, options, zeros):
    path = write_mcap(tmp_path / "a.mcap", **options)
    whole = path.read_bytes()
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    cut = chunks[-2].chunk_start_offset + 99 if chunks else whole.index(np.float64(500).tobytes())
    intact = (chunks[-2].message_start_time - START) // 10**7 if chunks else 500
    path.write_bytes(whole[:cut] + bytes(zeros))
    stream = replay(path)
    assert intact <= len(stream.rows) < 600 and is_ramp(stream, len(stream.rows))
    assert stream.recording.partial and "Partial recording" in stream.text


def test_a_truncated_ros1_bag_names_the_remedy(tmp_path):
    path = write_bag(tmp_path / "bag", RAMP, "ros1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(NextingError, match="rosbag reindex"):
        replay(path)


@pytest.mark.parametrize("kind", ["mcap", "db3", "ros1"])
def test_damage_anywhere_gives_rows_or_a_plain_error(tmp_path, kind):
    """Whatever the place, no message is lost in silence."""
    path = replay(write_bag(tmp_path / "bag", RAMP, kind)).recording.files[0]
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in [0, 5, 13, 40, *random.integers(len(whole), size=30)]:
        for damaged in whole[:place], whole[:place] + random.bytes(40) + whole[place + 40 :]:
            path.write_bytes(damaged)
            try:
                stream = replay(path)
            except NextingError as error:
                assert re.search("cannot read|damaged|do not fit", str(error))
            else:
                assert np.isfinite(stream.rows).sum() == 600 or stream.notes, place


@pytest.mark.parametrize("kind", ["mcap", "db3"])
def test_a_cut_file_gives_no_false_reading(tmp_path, kind):
    path = replay(write_bag(tmp_path / "bag", RAMP, kind)).recording.files[0]
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(np.float64(500).tobytes()) + 7])
    stream = replay(path)
    assert stream.recording.partial and is_ramp(stream, len(stream.rows))
    assert kind == "db3" or len(stream.rows) == 500  # all of them, though their chunk was cut


@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.LZ4])
def test_a_cut_compressed_chunk_gives_its_start(tmp_path, compression):
    path = write_mcap(tmp_path / "a.mcap", 12_000, chunk_size=1 << 20, compression=compression)
    with path.open("rb") as file:
        (chunk,) = make_reader(file).get_summary().chunk_indexes
    path.write_bytes(path.read_bytes()[: chunk.chunk_start_offset + chunk.chunk_length - 50])
    stream = replay(path)
    assert stream.recording.partial and is_ramp(stream, len(stream.rows))


@pytest.mark.parametrize("change", ["topic_id = 9", "data = 7", "timestamp = 'x'"])
def test_a_damaged_row_of_a_db3_is_reported(tmp_path, change):
    bag = write_bag(tmp_path / "bag", RAMP, "db3")
    database = sqlite3.connect(next(bag.glob("*.db3")), isolation_level=None)
    database.execute(f"UPDATE messages SET {change} WHERE id = 300")
    database.close()
    assert "599 intact messages" in replay(bag).text


@pytest.mark.parametrize("options", [{}, {"index_types": IndexType.NONE}])
def test_a_damaged_chunk_is_skipped(tmp_path, options):
    path = write_mcap(tmp_path / "a.mcap", compression=CompressionType.NONE, **options)
    path.write_bytes(path.read_bytes().replace(np.float64(301).tobytes(), np.float64(-1).tobytes()))
    stream = replay(path)
    assert np.nanmin(stream.rows) == 0 and np.nanmax(stream.rows) == 599
    assert stream.recording.partial and "damaged" in stream.text


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    file = next(write_bag(tmp_path / "live", RAMP[:-1], "db3").glob("*.db3"))
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute(
        "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)",
        (START + 599 * 10**7, ROS2.serialize_cdr(message(FLOAT, data=599.0), FLOAT)),
    )
    killed = shutil.copytree(file.parent, tmp_path / "killed")
    recorder.close()
    before = snapshot(killed)
    assert is_ramp(replay(killed)) and snapshot(killed) == before


def varied_entries(count, byte):
    random = np.random.default_rng(2)
    for step in range(count):
        x = random.normal(size=9).tolist()
        turn = dict(zip("xyzw", x, strict=False))
        header = {"frame_id": "f" * random.integers(3)}
        joints = [["a", "bb"], ["bb", "a"], ["cc", "d"]][random.integers(3)]
        transforms = [
            {"child_frame_id": joint, "transform": {"rotation": turn, "translation": {"x": value}}}
            for joint, value in zip(joints, x, strict=False)
        ]
        wheel = {"speed": x[0], "mode": byte, "label": "l" * random.integers(2), "tilt": turn}
        scan = {"angle_increment": 0.8, "range_max": 1.0, "ranges": x[: random.integers(7, 9)]}
        for topic, name, fields in (
            ("/wheel", "acme/msg/Wheel", {**wheel, "ticks": [step] * random.integers(3)}),
            ("/joints", "sensor_msgs/msg/JointState", {"name": joints, "effort": x[:2]}),
            ("/tf", "tf2_msgs/msg/TFMessage", {"transforms": transforms}),
            ("/scan", "sensor_msgs/msg/LaserScan", {"header": header, **scan}),
            ("/imu", "sensor_msgs/msg/Imu", {"header": header, "orientation": turn}),
        ):
            if topic == "/imu" or random.random() < 0.8:
                yield topic, name, step / 50, fields


@pytest.mark.parametrize("kind", ["mcap", "db3", "ros1"])
def test_replay_in_bulk_equals_reading_message_by_message(tmp_path, kind):
    entries = list(varied_entries(500, byte=-3 if kind == "ros1" else 3))
    selectors = [*{topic for topic, *_ in entries}, "/scan.ranges[7]", "/imu.orientation.w"]
    stream = replay(write_bag(tmp_path / "bag", entries, kind), selectors, trigger="/imu")
    extractor, live, row = RowExtractor(stream.signals), [], np.nan
    for topic, name, _, fields in entries:
        if name.endswith("LaserScan"):
            fields = {**fields, "angle_increment": float(np.float32(0.8))}
        new = extractor.read(topic, message(name, ROS1 if kind == "ros1" else ROS2, **fields))
        row = np.where(np.isfinite(new), new, row)
        if topic == "/imu":
            live.append(row)
            row = np.nan
    assert {"/wheel.ticks[1]", "/wheel.tilt.yaw", "/joints.effort[cc]"} <= set(stream.signals)
    assert np.isfinite(stream.rows).any(axis=0).all()
    np.testing.assert_array_equal(stream.rows, live)


def test_a_type_with_no_definition_is_skipped_unless_asked_for_or_supplied(tmp_path):
    wheels = [("/w", "acme/msg/Wheel", i / 10, {"speed": i, "mode": -56}) for i in range(30)]
    bag = forget_definitions(write_bag(tmp_path / "bag", RAMP + wheels, "db3"))
    stream = replay(bag)
    assert stream.signals == ("/x.data",) and "Skipped /w" in stream.text
    with pytest.raises(NextingError, match=r"cannot decode /w.*acme/msg/Wheel.*--msg"):
        replay(bag, ["/w.speed"])
    (folder := tmp_path / "src" / "acme" / "msg").mkdir(parents=True)
    for file, given in (folder / "Wheel.msg", tmp_path / "src"), (tmp_path / "Wheel.msg",) * 2:
        file.write_text(WHEEL)
        rows = replay(bag, ["/w.speed", "/w.mode"], options={"msg": (given,)}).rows
        assert rows.tolist() == [[i, 200] for i in range(30)]
    file.write_text("float32 speed")
    with pytest.raises(NextingError, match="do not fit"):
        replay(bag, ["/w"], options={"msg": (file,)})


@pytest.mark.parametrize("has_definitions", [True, False])
@pytest.mark.parametrize("first_with_slack", [0, 50, 98])
def test_messages_with_slack_at_their_end_are_read(tmp_path, has_definitions, first_with_slack):
    """rclpy's serialize_message leaves four spare bytes for each empty array of doubles."""
    name, entries = "sensor_msgs/msg/JointState", []
    for i in range(100):
        data = bytes(ROS2.serialize_cdr(message(name, name=["a"], position=[i]), name))
        entries.append(("/joints", name, i / 50, data + b"\xa5" * 8 * (i >= first_with_slack)))
    bag = write_bag(tmp_path / "bag", entries, "db3")
    stream = replay(bag if has_definitions else forget_definitions(bag))
    assert is_ramp(stream, 100) and stream.notes == []


@pytest.mark.parametrize("kind", ["mcap", "ros1"])
def test_constants_are_not_signals(tmp_path, kind):
    entries = [("/base", "acme/msg/Base", i / 50, {"speed": i}) for i in range(100)]
    stream = replay(write_bag(tmp_path / "bag", entries, kind))
    assert stream.signals == ("/base.speed", "/base.mode") and is_ramp(stream, 100)


def test_other_versions_big_endian_and_damaged_messages(tmp_path):
    name, jazzy = "sensor_msgs/msg/Range", get_typestore(Stores.ROS2_JAZZY)
    data = [
        jazzy.serialize_cdr(message(name, jazzy, range=i + 1.0), name, little_endian=i % 2)
        for i in range(99)
    ]
    entries = [("/sonar", name, i / 10, raw) for i, raw in enumerate([*data, b"\0\1\0\0\7"])]
    stream = replay(forget_definitions(write_bag(tmp_path / "bag", entries, "db3")))
    assert stream.rows[:99, 0].tolist() == list(range(1, 100))
    assert "1 damaged message on /sonar" in stream.text


def test_defaults_prefer_measurements_and_never_decode_images(tmp_path, monkeypatch):
    def each(topic, name):
        return [(topic, name, i / 10, {}) for i in range(5)]

    decode, decoded = Decoder.decode, set()
    monkeypatch.setattr(Decoder, "decode", lambda d, data: decoded.add(d.type) or decode(d, data))
    rest = each("/cmd_vel", "geometry_msgs/msg/Twist") + each("/eye", "sensor_msgs/msg/Image")
    measured = each("/a", "acme/msg/Wheel") + each("/r/imu", "sensor_msgs/msg/Imu")
    stream = replay(bag := write_bag(tmp_path / "all", rest + measured))
    assert stream.selectors == ("/r/imu", "/a") and stream.commands == ("/cmd_vel",)
    assert replay(write_bag(tmp_path / "rest", rest)).selectors == ("/cmd_vel",)
    assert "acme/msg/Wheel" in decoded and "sensor_msgs/msg/Image" not in decoded
    stream = replay(bag, ["imu.orientation.yaw"], ["/cmd_vel.linear.x"])
    assert (stream.signals, stream.inputs) == (("/r/imu.orientation.yaw",), ("/cmd_vel.linear.x",))
    with pytest.raises(NextingError, match='no topic "/odom"; it has /a, /cmd_vel'):
        replay(bag, ["/odom"])


@pytest.mark.parametrize("kind", ["db3", "ros1"])
def test_a_joint_that_first_appears_late_is_found(tmp_path, kind):
    names = [["arm"]] * 4500 + [["jaw"], ["arm"]] * 100
    entries = [
        ("/joints", "sensor_msgs/msg/JointState", i / 100, {"name": name, "position": [1.0]})
        for i, name in enumerate(names)
    ]
    stream = replay(write_bag(tmp_path / "bag", entries, kind))
    assert stream.signals == ("/joints.position[arm]", "/joints.position[jaw]")
    assert np.nansum(stream.rows, axis=0).tolist() == [4600, 100]


def test_a_joint_that_appears_only_briefly_is_found(tmp_path):
    names = [["arm"]] * 2450 + [["jaw"]] * 2 + [["arm"]] * 2500
    entries = [
        ("/joints", "sensor_msgs/msg/JointState", i / 100, {"name": name, "position": [1.0]})
        for i, name in enumerate(names)
    ]
    assert "/joints.position[jaw]" in replay(write_bag(tmp_path / "bag", entries, "ros1")).signals


def test_a_joint_that_the_search_passes_over_is_reported_and_can_be_named(tmp_path, monkeypatch):
    monkeypatch.setattr("gvf_nexting.recordings.bags.source._SEARCHED_BLOCKS", 2)
    names = [["arm"]] * 2450 + [["jaw"]] * 2 + [["arm"]] * 500
    entries = [
        ("/joints", "sensor_msgs/msg/JointState", i / 100, {"name": name, "position": [1.0]})
        for i, name in enumerate(names)
    ]
    bag = write_bag(tmp_path / "bag", entries, "ros1")
    assert "Left out jaw, which /joints holds only briefly" in replay(bag).text
    stream = replay(bag, ["/joints.position[arm]", "/joints.position[jaw]"])
    assert np.nansum(stream.rows, axis=0).tolist() == [2950, 2] and "briefly" not in stream.text


@pytest.mark.parametrize("is_unit", [True, False])
def test_what_moves_comes_before_flags(tmp_path, is_unit):
    entries = []
    for i in range(50):
        q = np.array([np.cos(i / 100), 0, 0, np.sin(i / 100)]) * (1 if is_unit else 2)
        entries += [("/z", "acme/msg/Motion", i / 50, {"q": q})]
        for topic in "/a", "/b", "/fmu/in/mode":
            entries += [(topic, "acme/msg/Flags", i / 50, {"flag_3": topic == "/b" and i > 30})]
    stream = replay(write_bag(tmp_path / "bag", entries))
    assert stream.signals[-1] == "/b.flag_3" and "/fmu/in/mode: commands" in stream.text
    assert stream.signals[:-1] == (("/z.q_yaw",) if is_unit else ("/z.q[0]", "/z.q[3]"))
    if is_unit:
        np.testing.assert_allclose(stream.rows[:, 0], np.arange(50) / 50, atol=1e-6)


def test_px4_messages_that_come_in_clumps_are_placed_by_their_timestamps(tmp_path):
    entries = [
        (
            "/gyro",
            "px4_msgs/msg/Gyro",
            (i // 5 + 1) / 10 + i % 5 / 1e4,
            {"timestamp": START // 1000 + 20_000 * i, "z": i},
        )
        for i in range(500)
    ]
    stream = replay(write_bag(tmp_path / "bag", entries))
    assert stream.rate == 50 and stream.rows[-400:, 0].tolist() == list(range(100, 500))


def test_transforms_are_forecast_if_nothing_else_is_measured(tmp_path):
    frames = {"transforms": [{"child_frame_id": "base"}]}
    entries = [("/tf", "tf2_msgs/msg/TFMessage", i / 50, frames) for i in range(9)]
    entries += [("/cmd_vel", "geometry_msgs/msg/Twist", i / 50, {}) for i in range(9)]
    assert replay(write_bag(tmp_path / "a", entries)).selectors == ("/tf",)
    assert replay(write_bag(tmp_path / "b", entries + floats("/a", [0, 1]))).selectors == ("/a",)


def test_opening_a_ros1_bag_takes_no_memory_for_each_message(tmp_path, monkeypatch):
    monkeypatch.setattr("bag_writing.ROS1_CHUNK_BYTES", 1 << 17)
    peaks = []
    for count in 10_000, 10_000, 50_000:  # the first also fills the caches
        entries = [("/a", FLOAT, i / 100, bytes(8)) for i in range(count)]
        bag = write_bag(tmp_path / f"bag{len(peaks)}", entries, "ros1")
        tracemalloc.start()
        with open_recording(bag) as recording:
            assert recording.topics[0].messages == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_time_that_is_covered_twice_does_not_double_the_rate(tmp_path):
    stream = replay(write_bag(tmp_path / "bag", floats("/a", np.arange(5000) % 2500 / 100), "db3"))
    assert stream.rate == 100 and len(stream.rows) == 5000


def test_bags_that_share_a_folder_are_named(tmp_path):
    for name in "ab":
        write_bag(tmp_path / name, floats(f"/{name}", [0, 1, 2]), "ros1")
    assert "a.bag, b.bag as one recording" in replay(tmp_path).text


def test_empty_bags_and_bags_of_text_say_so(tmp_path):
    with pytest.raises(NextingError, match="is empty"):
        replay(write_bag(tmp_path / "empty", []))
    with pytest.raises(NextingError, match=r"no numbers.*/chat"):
        replay(write_bag(tmp_path / "text", [("/chat", "std_msgs/msg/String", 0, {})] * 2))
    with pytest.raises(NextingError, match="No such file"):
        replay(tmp_path / "absent.mcap")


def test_memory_does_not_grow_with_the_bag(tmp_path):
    peaks = []
    for count in 12_000, 36_000:
        path = write_mcap(tmp_path / f"{count}.mcap", count, chunk_size=1 << 16)
        tracemalloc.start()
        with open_recording(path) as recording:
            assert sum(len(chunk.rows) for chunk in RowStream(recording)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("folder", "messages", "has_numbers"),
    [
        ("formats/csv_plotjuggler", 563, True),
        ("formats/csv_rostopic_echo", 2725, True),
        ("formats/db3_2020_old", 4695, True),
        ("formats/db3_custom_types", 4, False),
        ("formats/db3_embedded_defs", 20, False),
        ("formats/db3_no_metadata", 3177, False),
        ("formats/db3_split", 6074, False),
        ("formats/mcap_service_events", 10, False),
        ("formats/mcap_split", 6074, False),
        ("formats/ros1_bz2", 8647, True),
        ("formats/zstd_file_empty", 0, False),
        ("formats/zstd_file_mcap", 693, True),
        ("formats/zstd_file_split", 775, False),
        ("recordings/critterbot_wandering", 9999, True),
        ("recordings/husky_ros1", 16806, True),
        ("recordings/neato_db3", 3127, True),
        ("recordings/pendulum_csv", 8000, True),
        ("recordings/px4_sample", 17070, True),
        ("recordings/tb3_odom_db3", 6090, True),
        ("recordings/tb3_scan_db3", 3549, True),
    ],
)
def test_real_recordings(shared_data, capsys, folder, messages, has_numbers):
    before = snapshot(shared_data / folder)
    assert main(["inspect", str(shared_data / folder), "--json"]) == 0
    contents = json.loads(capsys.readouterr().out)
    assert sum(topic["messages"] for topic in contents["topics"]) == messages
    assert bool(contents["signals"]) == has_numbers and not contents["partial"]
    if has_numbers:
        stream = replay(shared_data / folder)
        assert list(stream.signals) == contents["signals"]
        assert np.isfinite(stream.rows).any(axis=0).all()
    assert snapshot(shared_data / folder) == before


def test_inspect_prints_names_as_they_are(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("time,[red]:smile:\n0.0,1\n0.1,2\n")
    assert main(["inspect", str(path)]) == 0
    assert "  [red]:smile:\n" in capsys.readouterr().out
