"""Tiny runs that together call every kernel of a live stream, so that no message waits for Numba.

They share little, and so can be compiled side by side.
"""

import numpy as np

from gvf_nexting.nexting.forecaster import Forecaster
from gvf_nexting.nexting.forecasting.intake import new_columns
from gvf_nexting.nexting.monitor import Monitor
from gvf_nexting.nexting.questions import Question, Questions
from gvf_nexting.nexting.what_if.model import WhatIfModel
from gvf_nexting.stream import scheduling
from gvf_nexting.stream.scheduler import StepScheduler
from gvf_nexting.stream.signals import derived

_ROWS = np.sin(np.arange(1200.0) ** 2).reshape(-1, 2)  # so many, as some kernels start late


def forecaster() -> None:
    tiny = Forecaster(["a", "b"], 10.0, [1.0])
    tiny.step(_ROWS[0])
    tiny.interrupt()
    _ = tiny.value([0.5]), tiny.expected_error, tiny.skill


def stream() -> None:
    derived.compile_kernels()
    StepScheduler(1, 1, 10.0, scheduling.PACED)
    Monitor(["a"], 10.0, ["u"]).step(_ROWS[0])


def what_if() -> None:
    tiny = WhatIfModel(1, new_columns(np.zeros(2, bool))["turn"], (1, 2))
    tiny.observe(_ROWS[:100], np.zeros((100, len(tiny.ahead), 1)), True)
    tiny.answer(np.zeros((1, 1, 1)), np.ones(1), np.zeros(1), np.zeros((1, 1)), True)


def questions(features: str) -> None:
    tiny = Questions({"any": Question(until="a", above=0.0)}, ["a", "u"], 10.0, features)
    tiny.run(_ROWS)
    tiny.step(_ROWS[0])
    tiny.interrupt()
