"""A tiny stream that does all that a live one does, so that no message waits for Numba."""

from typing import Any

import numpy as np

from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream import scheduling
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.scheduler import StepScheduler
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals import derived


def rehearse(what_if: bool, features: Any) -> None:
    """`features` are those of the questions, or None if there are none."""
    derived.compile_kernels()
    StepScheduler(1, 1, 10.0, scheduling.PACED)
    questions = {"any": Question(until="a", above=0.0)} if features else {}
    tiny = NextingSettings(time_scales=(1.0,), questions=questions, features=features or "dense")
    model = Model(tiny, ["a"], ["u"] if what_if else [], [], rate=10.0)
    rows = np.random.default_rng(0).random((600, len(model.columns)))  # some kernels start late
    model.run(rows)
    model.step(rows[0])
    if what_if:
        model.forecaster.what_if([[0.0]])
    model.interrupt()
    forecaster = model.forecaster
    forecaster.forecast([1.0])
    _ = model.predictions, forecaster.expected_error, forecaster.surprise, forecaster.skill
