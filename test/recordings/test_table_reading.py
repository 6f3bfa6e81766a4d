import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import pytest
from bag_writing import replay

from gvf_nexting import NextingError
from gvf_nexting.recordings.opening import open_recording

VALUES = np.round([[np.sin(i), 1200 + 7.25 * i] for i in range(40)], 4)


def table(header="time,a,b", time=lambda i: f"{i / 50:.2f}", row="{t},{a},{b}"):
    lines = [row.format(t=time(i), a=a, b=b, i=i) for i, (a, b) in enumerate(VALUES.tolist())]
    return "\n".join([header] * bool(header) + lines) + "\n"


def dated(pattern, start=datetime(2024, 3, 5, 23, 59, 59, 700_000)):
    return lambda i: (start + timedelta(seconds=i / 50)).strftime(pattern)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def read(tmp_path, text, *arguments, **options):
    path = tmp_path / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return replay(path, *arguments, options=options)


LINES = table().splitlines()
SAME = {
    "plain": table(),
    "tabs": table().replace(",", "\t"),
    "aligned": table().replace(",", "   "),
    "padded": table().replace(",", " , "),
    "decimal commas": european(table()),
    "quoted decimal commas": european(table(row='"{t}","{a}","{b}"')).replace(";", ","),
    "thousands": european(table()).replace(";1", ";1."),
    "windows": table().replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": table().replace(",", "\t").encode("utf-16"),
    "latin": table("time,a °C,b").encode("cp1252"),
    "title": "Run 7,,\nRate,50,\n\n" + table(),
    "comments": "# made by a logger\n# " + table().replace(",", " "),
    "units row": table("time,a,b\nms,m,V", lambda i: 20 * i),
    "no unit": table("time,a,b\n[ms],[-],[in]", lambda i: 20 * i),
    "no header": table(""),
    "counter": table("time,Packet number,a,b", row="{t},{i},{a},{b}"),
    "tuples": table("time,position", row='{t},"({a}, {b})"'),
    "numpy arrays": table("time,position", row="{t},[{a}  {b}]"),
    "index": table(",time,a,b", row="{i},{t},{a},{b}"),
    "trailing separator": table(row="{t},{a},{b},"),
    "text": table("time,mode,a,b", row='{t},"go, {i}",{a},{b}'),
    "a stray quote": table("time,a,b,note", row="{t},{a},{b},ok").replace(",ok", ',"stop', 1),
    "stray quotes": table("time,note,a,b", row='{t},"stop,{a},{b}'),
    "inches": table("time,a,b,note", row='{t},{a},{b},5" pipe'),
    "cells of several lines": table('time,"a\n[m]",note,b', row='{t},{a},"x,\n\ny",{b}'),
    "spreadsheet errors first": table("c,time,a,b", row="#DIV/0!,{t},{a},{b}"),
    "R's row names": table('"time","a","b"', lambda i: f'"{i + 1}",{i / 50}'),
    "rclpy arrays": table("time,position", row="{t},\"array('d', [{a}, {b}])\""),
    "bare arrays": table("position, time", row="array('f', [{a}, {b}]), {t}"),
    "bare tuples between spaces": table("time position", row="{t} ({a}, {b})"),
    "counters that restart": table("time,frame_index,task_index,a,b", row="{t},{i},0,{a},{b}"),
    "coarse and fine time": table(
        "TIMESTAMP,MILLISECONDS,a,b", lambda i: f"2020-01-02 03:04:0{(i + 30) // 50},{20 * i + 600}"
    ),
    "a date and its fraction": table(
        "Timestamp,ms,a,b", lambda i: f"2020-01-02 03:04:0{(i + 30) // 50},{(i + 30) % 50 * 20}"
    ),
    "a mode that changes often": table("time,mode,a,b", lambda i: f"{i / 50},{'xy'[i * i % 3]}"),
    "a MATLAB timetable": table("Time,a,b", lambda i: f"{i / 50:g} sec"),
    "R's write.csv2": european(table('"","time","a","b"', row='"{i}",{t},{a},{b}')),
    "time last": table("a,b,t", row="{a},{b},{t}"),
    "a signal called T": table("T,b,time", row="{a},{b},{t}"),
    "newest first": "\n".join([LINES[0], *LINES[:0:-1]]),
    "repeated header and footer": "\n".join([*LINES[:9], LINES[0], *LINES[9:], "Total,1,2"]),
    "cut short": table() + "0.80,0.1\0\0\0",
    "named unit": table("TimeUS,a,b", lambda i: 20_000 * i),
    "epoch s": table(time=lambda i: f"{1.7e9 + i / 50:.3f}"),
    "epoch ms": table("LocalTime,a,b", lambda i: 1_700_000_000_000 + 20 * i),
    "px4": table("timestamp,q[0],q[1]", lambda i: 1_200_000_000 + 20_000 * i),
    "euroc": table("#timestamp [ns],a,b", lambda i: 1_403_636_579_758_555_392 + 20_000_000 * i),
    "rostopic": table(
        "%time,field.header.seq,field.header.stamp,a,b",
        lambda i: 20_000_000 * i,
        "{t},{i},{t},{a},{b}",
    ),
    "ros2 topic echo": table("", lambda i: f"{99 + (i + 30) // 50},{(i + 30) % 50 * 20_000_000}"),
    "seconds and their parts": table(
        "Seconds,NanoSeconds,a,b", lambda i: f"{(i + 30) // 50},{(i + 30) % 50 * 20_000_000}"
    ),
    "timeval": table("t_sec,t_usec,a,b", lambda i: f"{(i + 30) // 50},{(i + 30) % 50 * 20_000}"),
    "two units": table("time_s,time_ms,a,b", lambda i: f"{i / 50},{20 * i}"),
    "iso": table(time=dated("%Y-%m-%dT%H:%M:%S.%f+02:00")),
    "date and time": table("Date,Time,a,b", dated("%d.%m.%Y,%H:%M:%S.%f")),
    "am and pm": table(time=dated("%m/%d/%Y %I:%M:%S.%f %p", datetime(2024, 3, 5, 12, 59, 59))),
    "stopwatch": table(time=dated("%M:%S.%f", datetime(2024, 1, 1, 0, 0, 59, 700_000))),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    stream = read(tmp_path, SAME[name])
    np.testing.assert_array_equal(stream.rows, VALUES)
    assert stream.rate == 50 and set(np.diff(stream.stamps)) == {20_000_000}


@pytest.mark.parametrize(
    ("text", "flag", "options"),
    [
        (table(time=lambda i: 20 * i), "--time-unit", {"time_unit": "ms"}),
        (table("timestamp,a[0],a[1]", lambda i: 200 * i), "--time-unit", {"row_rate": 50}),
        (table(time=lambda i: 45_000 + i / 1440), "--time-unit", {"row_rate": 50}),
        (table("a,b", row="{a},{b}"), "--row-rate", {"row_rate": 50}),
        (table("", row="{a},{b}"), "--row-rate", {"fallback_rate": 50}),
        (table("Zeit,a,b"), "--time-column", {"time_column": "Zeit"}),
        (
            table("a,b,sim_time,wall_time", row="{a},{b},{t},{t}"),
            "--time-column",
            {"time_column": "3"},
        ),
        (
            table(time=dated("%d/%m/%Y %H:%M:%S.%f")),
            "--time-format",
            {"time_format": "%d/%m/%Y %H:%M:%S.%f"},
        ),
    ],
)
def test_doubt_about_time_names_the_flag_that_settles_it(tmp_path, text, flag, options):
    with pytest.raises(NextingError, match=flag):
        read(tmp_path, text)
    stream = read(tmp_path, text, **options)
    np.testing.assert_array_equal(stream.rows, VALUES)
    assert stream.rate == 50


def test_an_inferred_unit_is_reported(tmp_path):
    assert "--time-unit" in read(tmp_path, table()).text
    assert read(tmp_path, table("time [s],a,b")).notes == []


@pytest.mark.parametrize("wave", [np.sin, np.cos])
def test_an_unnamed_signal_that_starts_smoothly_is_not_the_time(tmp_path, wave):
    text = "".join(f"{wave(i / 300):.5f},{i / 100}\n" for i in range(1000))
    with pytest.raises(NextingError, match="--time-column"):
        read(tmp_path, text)
    assert read(tmp_path, text, time_column="2").rate == 100


@pytest.mark.parametrize(
    "text",
    [
        table("time_step,a,b", lambda i: 0.02 + i % 2 / 1000),
        table("T,a,time", lambda i: 20 + i / 100, "{t},{a},{i}"),
    ],
)
def test_a_first_column_that_only_sounds_like_the_time_is_not_taken(tmp_path, text):
    with pytest.raises(NextingError, match="--time-column"):
        read(tmp_path, text)


def test_a_time_too_coarse_for_the_rows_names_the_remedy(tmp_path):
    text = table("t_s,a,b", lambda i: i // 10)
    assert "About 10 rows share each time" in read(tmp_path, text).text
    np.testing.assert_array_equal(read(tmp_path, text, row_rate=10).rows, VALUES)


def test_a_slow_px4_topic_is_known_by_its_file_name(tmp_path):
    path = tmp_path / "log_7_cpuload_0.csv"
    path.write_text(table("timestamp,load,ram_usage", lambda i: 500_000 * i))
    assert replay(path).rate == 2


@pytest.mark.parametrize(
    ("header", "row", "yaw"),
    [
        ("t_s,pose.x,pose.y,pose.z,pose.w", "0,0,{z},{w}", "pose.yaw"),
        ("t_s,qw,qx,qy,qz", "{w},0,0,{z}", "q_yaw"),
        ("t_s,q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []", "{w},0,0,{z}", "q_RS_yaw []"),
        ("timestamp,q[0],q[1],q[2],q[3]", "{w},0,0,{z}", "q.yaw"),
    ],
)
def test_a_quaternion_gives_angles_whatever_its_sign(tmp_path, header, row, yaw):
    def text(length):
        halves = (-1) ** np.arange(30) * length * np.exp(0.05j * np.arange(30))
        rows = (f"{i}," + row.format(w=q.real, z=q.imag) for i, q in enumerate(halves))
        return "\n".join([header, *rows])

    stream = read(tmp_path, text(1), time_unit="s")
    assert stream.signals == stream.angles and stream.signals[2:] == (yaw,)
    np.testing.assert_allclose(stream.rows, np.outer(np.arange(30), [0, 0, 0.1]), atol=1e-12)
    parts = tuple(header.split(",")[1:])
    assert read(tmp_path, text(1), parts, time_unit="s").signals == parts
    assert read(tmp_path, text(2), time_unit="s").signals == parts


@pytest.mark.parametrize(
    ("names", "beams"),
    [("ranges0,ranges1,ranges2,intensities0", "{},0.0,inf,7"), ("ranges", '"({}, 0.0, inf)"')],
)
def test_a_scan_gives_sectors(tmp_path, names, beams):
    header = f"t_s,angle_min,angle_increment,scan_time,range_min,range_max,{names}\n"
    rows = (f"{i},0,0.35,0.2,0.1,8,{beams.format(i + 1.0)}\n" for i in range(3))
    stream = read(tmp_path, header + "".join(rows))
    assert stream.signals == ("nearest.front", "nearest.front_left")
    assert stream.rows.tolist() == [[1, 8], [2, 8], [3, 8]]


def test_joints_that_change_columns_are_refused(tmp_path):
    text = "t_s,field.name0,field.name1,field.position0,field.position1\n0,a,b,1,2\n1,a,b,1,2\n"
    assert read(tmp_path, text).rows.tolist() == [[1, 2], [1, 2]]
    with pytest.raises(NextingError, match=r'line 4 .* from "a" to "b"'):
        read(tmp_path, text + "2,b,a,2,1\n")


def test_an_ambiguous_comma_is_not_guessed(tmp_path):
    text = "t_ms;a\n0;1,234\n10;2,500\n"
    with pytest.raises(NextingError, match="--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=",").rows.tolist() == [[1.234], [2.5]]
    assert read(tmp_path, text, decimal=".").rows.tolist() == [[1234], [2500]]


@pytest.mark.parametrize("line", [3, 128, 352, 599])
def test_an_unclosed_quote_swallows_no_row(tmp_path, line):
    notes = {line: '"hard stop', line + 200: 'pipe 5"'}
    rows = (f"{i / 50},{i},{notes.get(i, 'ok')}\n" for i in range(600))
    assert read(tmp_path, "t_s,x,note\n" + "".join(rows)).rows[:, 0].tolist() == list(range(600))


def test_rows_that_are_left_out_are_named(tmp_path):
    text = "\n".join([LINES[1], *LINES[:9], "#" + LINES[9], "?,1,2", *LINES[10:]])
    notes = read(tmp_path, text).text
    assert "1 row above the table, the first on line 1." in notes
    assert "1 comment among the rows, the first on line 11." in notes
    assert "--time-format), the first on line 12." in notes


def test_a_list_may_start_late_and_grow(tmp_path):
    rows = (f'{i},1,"{[7] * (i // 2500) or ""}"\n' for i in range(6000))
    stream = read(tmp_path, "t_s,a,b\n" + "".join(rows))
    assert stream.signals == ("a", "b[0]", "b[1]")
    assert (stream.rows == 7).sum(axis=0).tolist() == [0, 3500, 1000]


def test_memory_does_not_grow_with_the_table(tmp_path):
    peaks = []
    for count in 70_000, 140_000:
        (path := tmp_path / "a.csv").write_text(
            "t_s,a\n" + "".join(map("{0},{0}\n".format, range(count)))
        )
        tracemalloc.start()
        with open_recording(path) as recording:
            assert recording.topics[0].messages == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_odd_cells(tmp_path):
    cells = ["1", "", "N/A", "ERR", "inf", "−2", "(3)", "TRUE", "1e3"]
    stream = read(tmp_path, "t_s,a,b\n" + "".join(f"{i},{c},0\n" for i, c in enumerate(cells)))
    np.testing.assert_array_equal(stream.rows[:, 0], [1, *[np.nan] * 4, -2, -3, 1, 1000])
    assert '"ERR" on line 5' in stream.text


def test_interleaved_topics_keep_their_own_rates_and_late_columns_count(tmp_path):
    lines = ["__time,/imu/gyro/x,/imu/gyro/y,/odom/yaw"]
    for i in range(5000):
        lines.append(f"{i / 100:.2f},{i},1,")
        if i > 4500 and i % 5 == 0:
            lines.append(f"{i / 100 + 0.003:.3f},,,{(i / 50) % 6.28 - 3.14:.2f}")
    stream = read(tmp_path, "\n".join(lines))
    assert stream.rate == 100 and stream.rows[:, 0].tolist() == list(range(5000))
    assert stream.angles == ("/odom/yaw",) and np.isfinite(stream.rows[:, 2]).sum() == 99
    assert read(tmp_path, "\n".join(lines), ["/imu.gyro"]).signals == stream.signals[:2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "is empty"),
        ("time,a\n", "no numbers"),
        ("time,a\n0.0,x\n0.1,y\n", "no numbers"),
        ("t_s,a\n0,1\n", "no rate"),
        (bytes(range(256)), "neither a bag nor a text table"),
        (b"PK\3\4\24\0\0\0" + bytes(range(256)), "workbook .* save it as CSV"),
        (b"\xa3\x95\x80\x80YFMT\0", "ArduPilot binary log.*mavlogdump"),
        ("FMT, 140, 23, IMU, Qf, TimeUS,GyrX\nIMU, 5000, 0.1\n", "ArduPilot text log.*mavlogdump"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        pytest.param(("1," * 20_000 + "1\n") * 9, "20,001 columns, and the limit", id="wide"),
        (table("a,b,stamp", lambda i: i % 2 * 1.7e9 + i / 50, "{a},{b},{t}"), "two clocks"),
        (table(time=lambda i: i % 2 * 30 + i / 50), "two clocks"),
        ("t_ms;a\n0;1.234\n10;2.500\n", "dot between thousands.*--decimal"),
        (table().replace(".", ","), "6 cells"),
        (table() + table("time,b,a"), "line 42 .* other columns"),
        ("\n".join([*LINES[:5], LINES[5] + ",9", *LINES[6:]]), "line 6 .* 4 cells"),
    ],
)
def test_what_is_no_table_of_numbers_says_why(tmp_path, text, expected):
    with pytest.raises(NextingError, match=expected):
        read(tmp_path, text)


@pytest.mark.parametrize("step", [1, 20])
def test_dots_between_thousands_are_known_by_the_hundreds(tmp_path, step):
    rows = (f"{step * i:,};{i % 900:,}\n".replace(",", ".") for i in range(1500))
    stream = read(tmp_path, "time_ms;a\n" + "".join(rows))
    assert stream.rate == 1000 / step and stream.rows[:, 0].tolist() == [
        i % 900 for i in range(1500)
    ]


def test_a_short_row_between_spaces_moves_no_column(tmp_path):
    stream = read(
        tmp_path, "t_s a b\n" + "".join(f"{i} {1 if i != 400 else ''} 2\n" for i in range(500))
    )
    assert np.nanmax(stream.rows[:, 0]) == 1 and "too few cells" in stream.text


def test_too_many_default_signals_are_refused_before_the_rows_are_read(tmp_path):
    header = ",".join(["t_s", *(f"x{i}" for i in range(2500))])
    text = header + "".join(f"\n{i}" + ",1" * 2500 for i in range(3))
    with pytest.raises(NextingError, match=r"2,500 columns .* --signals"):
        read(tmp_path, text + ",1,1\n", needs_defaults=True)
    assert read(tmp_path, text, ["x7"]).signals == ("x7",)


def test_episodes_are_stretches_and_their_actions_commands(tmp_path):
    rows = (f"{i % 30 / 10},{i % 30},{i // 30},{i},{-i}\n" for i in range(90))
    stream = read(tmp_path, "timestamp,step,episode,state,action\n" + "".join(rows))
    assert stream.signals == ("state",) and stream.commands == ("action",)
    assert [len(chunk.rows) for chunk in stream.chunks if chunk.after_break] and len(
        stream.rows
    ) == 90


def test_poses_with_no_header_give_angles(tmp_path):
    rows = (f"{1.7e9 + i / 10} {i} 0 0 0 0 {np.sin(i / 20)} {np.cos(i / 20)}\n" for i in range(30))
    stream = read(tmp_path, "".join(rows))
    assert stream.signals == ("tx", "ty", "tz", "q_roll", "q_pitch", "q_yaw")
    np.testing.assert_allclose(stream.rows[:, 5], np.arange(30) / 10, atol=1e-12)
