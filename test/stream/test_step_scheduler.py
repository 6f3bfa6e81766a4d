import itertools

import numpy as np
import pytest

from gvf_nexting.stream import scheduling
from gvf_nexting.stream.scheduler import StepScheduler
from gvf_nexting.stream.timing import NO_STAMP


def random_messages(seed, count=600):
    """Three topics with a column each, of which the first paces and the last has no stamps."""
    random = np.random.default_rng(seed)
    waits = random.choice([1, 3, 10, 25, 2500], count, p=[0.1, 0.4, 0.4, 0.09, 0.01]) * 10**6
    messages = np.zeros(count, scheduling.MESSAGE)
    messages["topic"], messages["receipt"] = random.integers(3, size=count), 10**12 + waits.cumsum()
    stamps = messages["receipt"] - random.integers(5 * 10**6, size=count)
    messages["stamp"] = np.where(messages["topic"] == 2, NO_STAMP, stamps)
    messages["paces"] = messages["topic"] == 0
    is_own = messages["topic"][:, None] == np.arange(3)
    return messages, np.where(is_own, np.arange(count)[:, None], np.nan)


def run(messages, values, size, rate=100.0, mode=scheduling.PACED):
    scheduler, steps = StepScheduler(values.shape[1], 3, rate, mode), []
    for start in range(0, len(messages), size):
        part = slice(start, start + size)
        steps += ([*map(np.copy, each)] for each in scheduler.feed(messages[part], values[part]))
    return [np.concatenate(arrays) for arrays in zip(*steps, *scheduler.finish(), strict=True)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mode", [scheduling.PACED, scheduling.TRIGGERED])
def test_steps_do_not_depend_on_the_batches(mode, seed):
    whole = run(*random_messages(seed), 600, mode=mode)
    assert whole[0]["after_break"].any()
    for size in 1, 7:
        np.testing.assert_equal(run(*random_messages(seed), size, mode=mode), whole)


@pytest.mark.parametrize("seed", range(3))
def test_no_reading_is_used_twice_or_before_it_was_taken_and_steps_keep_the_rate(seed):
    messages, values = random_messages(seed)
    info, rows, _ = run(messages, values, 50)
    steps, columns = np.nonzero(np.isfinite(rows))
    used = rows[steps, columns].astype(int)
    assert len(set(used)) == len(used) > 0.7 * len(messages)
    assert np.all(messages["receipt"][used] < info["stamp"][steps] + 10**7)
    assert np.diff(info["stamp"])[info["after_break"][1:] == 0].mean() == pytest.approx(1e7, 0.03)


@pytest.mark.parametrize("mode", range(4))
def test_wild_stamps_cost_no_more_steps_than_time_went_by(mode):
    messages, values = random_messages(0, 3000)
    random = np.random.default_rng(mode)
    is_wild = random.random(3000) < 0.3
    messages["stamp"][is_wild] = random.integers(-2 * 10**18, 2 * 10**18, is_wild.sum())
    steps = itertools.islice(StepScheduler(3, 3, 100.0, mode).feed(messages, values), 10)
    assert 0 < sum(len(each.rows) for each in steps) < np.ptp(messages["receipt"]) / 1e7


@pytest.mark.parametrize(("rate", "count"), [(0.1, 2), (1e5, 499_901)])
def test_more_readings_or_steps_than_its_buffers_hold(rate, count):
    messages = np.zeros(5000, scheduling.MESSAGE)
    messages["paces"], messages["receipt"] = True, 10**9 + np.arange(5000) * 10**6
    messages["stamp"] = messages["receipt"]
    _, rows, _ = run(messages, np.arange(5000.0)[:, None], 5000, rate)
    assert (len(rows), rows[0, 0], rows[-1, 0]) == (count, 0, 4999)
