"""What stands in for the model while its kernels are compiled."""

import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gvf_nexting.common import late_kernels
from gvf_nexting.stream import echo
from gvf_nexting.stream.signals.orientations import roll_pitch_yaw
from gvf_nexting.stream.signals.scans import nearest_ranges


def hear(stand_in, topic, value, seconds):
    answer = stand_in.hear(topic, SimpleNamespace(x=value), round(seconds * 1e9))
    return answer and answer[1].tolist()


def test_it_repeats_the_last_readings_at_the_rate_until_they_are_stale():
    stand_in = echo.Echo(None, 10.0)
    stand_in.follow(("/b.x",))
    assert hear(stand_in, "/b", 2.0, 5.0) == [2.0]
    stand_in.follow(("/a.x", "/b.x"))
    assert hear(stand_in, "/a", 0.0, 5.01) is None
    assert hear(stand_in, "/a", 1.0, 5.1) == [1.0, 2.0]
    np.testing.assert_equal(hear(stand_in, "/a", 3.0, 6.5), [3.0, math.nan])


def test_with_a_trigger_it_answers_that_alone():
    stand_in = echo.Echo("/tick", 10.0)
    stand_in.follow(("/a.x",))
    assert hear(stand_in, "/a", 1.0, 5.0) is None
    assert [hear(stand_in, "/tick", 0.0, 5.0) for _ in range(2)] == [[1.0], [1.0]]


def test_a_full_backlog_loses_its_oldest_messages():
    backlog = echo.Backlog()
    for receipt in range(10):
        backlog.add(echo.Kept("/a", bytes(echo.BACKLOG_BYTES // 4), receipt))
    assert [backlog.take().receipt for _ in range(len(backlog))] == [7, 8, 9]


@pytest.mark.parametrize("odd", [0.3, 0.0, math.nan, math.inf, -math.inf])
def test_signals_are_derived_alike_before_and_after_compiling(odd, monkeypatch):
    def derive():
        ranges = [1.0, odd, 9.0, 0.01, 2.0]
        return [
            *roll_pitch_yaw(0.1, odd, 0.2, 0.9),
            *nearest_ranges(-1.0, 0.7, 0.1, 5.0, ranges),
            *nearest_ranges(odd, 0.7, odd, 5.0, ranges),
        ]

    compiled = derive()
    monkeypatch.setattr(late_kernels.this_thread, "interprets", True)
    np.testing.assert_allclose(derive(), compiled)


def test_the_node_starts_without_numba():
    script = "import sys, gvf_nexting.ros.nexting.node; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
