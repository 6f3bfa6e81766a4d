"""Telling a late reading from one that another clock has stamped."""

import pytest

from gvf_nexting.ros.planner.stamps import Stamps


@pytest.mark.parametrize(
    ("now", "odom", "scan", "age"),
    [
        pytest.param(100, 100, 99.8, 0.2, id="on time"),
        pytest.param(100, 100, 98, 2.0, id="late"),
        pytest.param(5, 5, 0, 0.0, id="unstamped, early in a simulation"),
        pytest.param(100, 0, 98, 0.0, id="no witness"),
        pytest.param(100, 98, 98, 0.0, id="a robot whose clock is behind"),
        pytest.param(100, 99.5, 99.5, 0.5, id="both late"),
        pytest.param(1e9, 1e9, 30, 0.0, id="a lidar that counts from its boot"),
        pytest.param(100, 100, 105, 0.0, id="a lidar whose clock is ahead"),
    ],
)
def test_a_scans_age(now, odom, scan, age):
    stamps = Stamps()
    stamps.age("odom", odom, now)
    assert stamps.age("scan", scan, now) == pytest.approx(age)
    assert ("late" in stamps.problems.get("scan", "")) == (scan in (98, 99.5))


def test_a_stream_that_falls_ever_further_behind_never_passes_for_another_clock():
    stamps = Stamps()
    assert [stamps.age("odom", 100, 100 + t) for t in range(200)] == list(range(200))
    assert stamps.age("odom", 3, 300) == 0  # its driver has restarted, and counts from its boot
