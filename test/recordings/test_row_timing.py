import numpy as np
import pytest
from bag_writing import START, floats, replay, write_bag

from gvf_nexting import NextingError

TIMES = np.arange(100) / 50


def in_order(entries):
    return sorted(entries, key=lambda entry: entry[2])


def stamped(topic, times, receipts, **fields):
    entries = []
    for step, (time, receipt) in enumerate(zip(times, receipts, strict=True)):
        sec, nanosec = divmod(START + round(time * 1e9), 10**9)
        header = {"stamp": {"sec": sec, "nanosec": nanosec}}
        data = {"header": header, "position": [step], **fields}
        entries.append((topic, "sensor_msgs/msg/JointState", receipt, data))
    return entries


@pytest.mark.parametrize("kind", ["mcap", "ros1"])
@pytest.mark.parametrize(("clump", "jitter"), [(10, 0.0), (1, 0.04)])
def test_uneven_delivery_gives_the_rows_of_even_delivery(tmp_path, kind, clump, jitter):
    steps, random, entries = np.arange(500), np.random.default_rng(0), []
    for topic, phase in ("/a", 0), ("/b", 4):
        sent = ((steps + phase) // clump * clump + clump - 1 - phase) / 50 + steps * 1e-7
        entries += stamped(topic, steps / 50, sent + random.uniform(0, jitter, 500), name=["j"])
    stream = replay(write_bag(tmp_path / "bag", in_order(entries), kind))
    assert stream.rate == 50
    assert stream.rows[-450:].tolist() == [[step, step] for step in range(50, 500)]
    assert stream.stamps[-450:].tolist() == (START + steps[50:] * 20_000_000).tolist()


def test_publishers_that_share_a_topic_share_a_step(tmp_path):
    entries = [stamped("/j", TIMES, TIMES + k * 2e-4, name=[f"j{k}"]) for k in range(6)]
    stream = replay(write_bag(tmp_path / "bag", in_order(sum(entries, []))))  # noqa: RUF017
    assert stream.rate == 50
    assert stream.rows[-95:].tolist() == [[step] * 6 for step in range(5, 100)]


@pytest.mark.parametrize("trigger", [None, "/x"])
def test_dropped_frames_are_steps_with_no_reading(tmp_path, trigger):
    is_kept = np.random.default_rng(0).random(100) < 0.75
    is_kept[[0, -1]] = True
    entries = stamped("/x", TIMES, TIMES, name=["j"])
    bag = write_bag(tmp_path / "bag", [entries[step] for step in np.flatnonzero(is_kept)])
    stream = replay(bag, trigger=trigger)
    assert stream.rate == 50
    np.testing.assert_array_equal(stream.rows[:, 0], np.where(is_kept, range(100), np.nan))


def test_jitter_loses_no_reading_and_slow_topics_are_not_held(tmp_path):
    jittered = TIMES + np.random.default_rng(0).uniform(0, 0.004, 100)
    entries = in_order(floats("/fast", jittered) + floats("/slow", TIMES[::10] + 0.01))
    stream = replay(write_bag(tmp_path / "bag", entries))
    assert (stream.rate, stream.pacer) == (50, "/fast")
    assert stream.rows[:, 0].tolist() == list(range(100))
    assert np.flatnonzero(np.isfinite(stream.rows[:, 1])).tolist() == list(range(1, 100, 10))


def test_a_given_rate(tmp_path):
    bag = write_bag(tmp_path / "bag", floats("/x", TIMES))
    assert replay(bag, rate=10).rows[:, 0].tolist() == [*range(0, 100, 5), 99]
    assert np.isnan(replay(bag, rate=100).rows[1::2]).all()
    for rate in 0, -1, float("nan"), 1e5:
        with pytest.raises(NextingError, match="rate"):
            replay(bag, rate=rate)


def test_topics_written_one_after_another_are_merged(tmp_path):
    times = np.arange(6000) / 100
    stream = replay(write_bag(tmp_path / "bag", floats("/a", times) + floats("/b", times), "db3"))
    assert stream.rows.tolist() == [[i, i] for i in range(6000)] and stream.notes == []


@pytest.mark.parametrize("kind", ["mcap", "db3", "ros1"])
@pytest.mark.parametrize(("shift", "note"), [(3e5, "Skipped 1 gap"), (0.005, "jumps back 1 time")])
def test_gaps_and_rewinds_are_breaks(tmp_path, kind, shift, note):
    stream = replay(write_bag(tmp_path / "bag", floats("/x", [*TIMES, *TIMES + shift]), kind))
    assert stream.rows[:, 0].tolist() == list(range(200)) and note in stream.text
    breaks = [chunk.rows[0, 0] for chunk in stream.chunks if chunk.after_break]
    assert breaks == [100]


def test_repeated_and_late_stamps(tmp_path):
    order = [*range(10), 11, 10, 12, 12, *range(13, 100)]
    stream = replay(write_bag(tmp_path / "bag", floats("/x", TIMES[order], order), "db3"))
    assert stream.rows[:, 0].tolist() == list(range(100))
    assert "1 repeated stamp" in stream.text and "1 reading back" in stream.text


def test_a_stopped_or_absent_topic_is_stale_and_the_steps_go_on(tmp_path):
    entries = in_order(floats("/a", TIMES) + floats("/b", np.arange(41) / 10))
    names = ["/a.data", "/gone.data", "/b.data"]
    stream = replay(write_bag(tmp_path / "bag", entries), names, missing_ok=True)
    assert stream.stamps.tolist() == [START + i * 20_000_000 for i in range(201)]
    stale = np.concatenate([chunk.stale for chunk in stream.chunks])
    assert stale.sum(axis=0).tolist() == [51, 201, 0] and "lacks /gone.data" in stream.text
