import numpy as np
import pytest
from bag_writing import replay

from gvf_nexting import NextingError

COUNT = 500
VALUES = np.round(np.sin(np.arange(COUNT)[:, None] / 20) + 5 * np.arange(3), 4)
IN_TURN = [(i, k) for i in range(COUNT) for k in range(3)]
IN_BLOCKS = sorted(IN_TURN, key=lambda pair: pair[1])


def read(tmp_path, header, rows, **options):
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]) + "\n")
    return replay(tmp_path / "log.csv", options=options)


@pytest.mark.parametrize(
    ("header", "row", "order", "first"),
    [
        ("elapsed time,timestamp,topic,value", "{t},{epoch},/s{k}.z,{v}", IN_BLOCKS, "/s0.z"),
        ("time,variable,value", "{t},s{k},{v}", IN_TURN, "s0"),
        ("timestamp,I,GyrX", "{epoch},{k},{v}", IN_TURN, "GyrX[I=0]"),
        ("time,sensor_id,x", "{late},{k},{v}", IN_TURN, "x[sensor_id=0]"),
        ("time,robot,x", "{t},r{k},{v}", IN_BLOCKS, "x[r0]"),
        ("time,Quelle,x", "{late},s{k},{v}", IN_TURN, "x[s0]"),
        ("time,Quelle,x", "{t},{k},{v}", IN_TURN, "x[Quelle=0]"),
        ("time,Quelle,x", "{late},{k},{v}", IN_TURN, "x[Quelle=0]"),
        ("time,name,position", "{t},j{k},{v}", IN_TURN, "position[j0]"),
    ],
)
def test_each_series_gets_its_own_signal(tmp_path, header, row, order, first):
    rows = (
        row.format(t=i / 50, epoch=1.7e9 + i / 50, late=i / 50 - k / 1000, k=k, v=VALUES[i, k])
        for i, k in order
    )
    stream = read(tmp_path, header, rows)
    assert stream.rate == 50 and stream.signals[0] == first
    assert [column[np.isfinite(column)].tolist() for column in stream.rows.T] == VALUES.T.tolist()


def test_two_keys_make_a_series_together(tmp_path):
    rows = (f"{i / 50},{r},{k},{VALUES[i, k] + (r == 'b')}" for i, k in IN_TURN for r in "ab")
    stream = read(tmp_path, "time,robot,joint,q", rows)
    assert stream.signals[:2] == ("q[a,joint=0]", "q[b,joint=0]")
    np.testing.assert_allclose(stream.rows[:, 1::2], VALUES + 1)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("id", lambda i: i),
        ("name", lambda i: f"task{i // 100}"),
        ("id", lambda i: i // 50 % 3),
        ("phase", lambda i: ["swing", "stance"][i // 3 % 2]),
        ("contact", lambda i: i % 2),
        ("sensor", lambda i: i * i % 97),
        ("I", lambda i: i * i // 7 % 5),
        ("motor", lambda i: ["on", "off"][i // 20 % 2]),
    ],
)
def test_a_label_of_one_source_is_no_key(tmp_path, name, cell):
    rows = (f"{i / 50},{VALUES[i, 0]},{cell(i)}" for i in range(COUNT))
    stream = read(tmp_path, f"time,x,{name}", rows)
    assert stream.signals[0] == "x" and stream.rows[:, 0].tolist() == VALUES[:, 0].tolist()


def test_a_slow_series_among_fast_ones_and_repeats_are_seen(tmp_path):
    rows = [
        f"{i / 50},{'fast' if i % 25 else 'slow'},{VALUES[i, 0 if i % 25 else 1]}"
        for i in range(COUNT)
    ]
    stream = read(tmp_path, "time,sensor,x", [*rows, rows[-1]])
    assert stream.signals == ("x[slow]", "x[fast]") and "Left out 1 row" in stream.text


def test_the_user_has_the_last_word(tmp_path):
    rows = [f"{i / 50},r{k},{VALUES[i, k]}" for i, k in IN_BLOCKS]
    assert read(tmp_path, "time,robot,x", rows, split_by=()).rows.shape == (3 * COUNT, 1)
    assert read(tmp_path, "time,trial,x", rows).rows.shape == (3 * COUNT, 1)
    assert read(tmp_path, "time,trial,x", rows, split_by=("trial",)).rows.shape == (COUNT, 3)
    with pytest.raises(NextingError, match="no robot; there is trial, x"):
        read(tmp_path, "time,trial,x", rows, split_by=("robot",))
