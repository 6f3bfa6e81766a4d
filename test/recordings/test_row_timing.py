import numpy as np
import pytest
from bag_writing import START, floats, replay, write_bag

from gvf_nexting import NextingError
from gvf_nexting.recordings.events import Events
from gvf_nexting.recordings.steps import ClockStepper, TriggerStepper

TIMES = np.arange(100) / 50


def in_order(entries):
    return sorted(entries, key=lambda entry: entry[2])


def random_events(seed):
    random = np.random.default_rng(seed)
    waits = random.choice([0, 3, 10, 25, 500], 400, p=[0.1, 0.4, 0.4, 0.07, 0.03]) * 10**6
    values = np.where(random.random((400, 3)) < 0.5, np.nan, random.normal(size=(400, 3)))
    return Events(np.cumsum(waits), np.zeros(400, np.intp), random.random(400) < 0.5, values)


def run(stepper, events, size):
    parts = [events[start : start + size] for start in range(0, len(events), size)]
    steps = [s for part in parts for s in stepper.feed(part)] + list(stepper.finish())
    breaks = [s.stamps[0] for s in steps if s.after_break]
    return *(np.concatenate(arrays) for arrays in list(zip(*steps, strict=True))[:2]), breaks


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda: TriggerStepper(4 * 10**8),
        lambda: ClockStepper(4 * 10**8, 10**7, follows=True),
        lambda: ClockStepper(4 * 10**8, 10**7, follows=False),
    ],
)
def test_steps_do_not_depend_on_the_batches(make, seed):
    whole = run(make(), random_events(seed), 400)
    assert whole[2]
    for size in 1, 7:
        np.testing.assert_equal(run(make(), random_events(seed), size), whole)


@pytest.mark.parametrize("follows", [False, True])
def test_a_row_holds_the_newest_readings_up_to_its_stamp(follows):
    events = random_events(3)
    stamps, rows, _ = run(ClockStepper(4 * 10**8, 10**7, follows), events, 50)
    assert stamps[-1] >= events.stamps[-1]
    for before, stamp, row in zip([-1, *stamps], stamps, rows, strict=False):
        expected = np.full(3, np.nan)
        for values in events.values[(events.stamps > before) & (events.stamps <= stamp)]:
            expected = np.where(np.isnan(values), expected, values)
        np.testing.assert_array_equal(row, expected)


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
