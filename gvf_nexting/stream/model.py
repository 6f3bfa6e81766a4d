"""Everything that learns from rows: what the node and `evaluate` both run, and both save."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gvf_nexting.common import parameters, storage
from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import CORES
from gvf_nexting.nexting.forecaster import Forecaster
from gvf_nexting.nexting.forecasting.threads import WORTHWHILE_ROWS
from gvf_nexting.nexting.monitor import Monitor
from gvf_nexting.nexting.questions import Questions, discount
from gvf_nexting.stream.outline import Outline, damaged, load_state, save_state
from gvf_nexting.stream.settings import NextingSettings

_OF_PLACE = re.compile(r"\.(nearest|ranges?|pose|translation|latitude|longitude|altitude)\b")


class Results(NamedTuple):
    """All that was said after each of several rows."""

    forecasts: Floats  # (steps, horizons, signals)
    expected_errors: Floats  # (steps, horizons, signals)
    surprise: Floats  # (steps, signals)
    predictions: Floats  # (steps, time scales, signals)
    answers: dict[str, Floats]  # (steps,) for each question
    answer_errors: dict[str, Floats]  # their expected errors


class Model:
    """A Forecaster, its discounted predictions, a Monitor, and the declared questions.

    `topics` maps each topic to its message type, so that a saved model can subscribe again.
    A question joins in once its signals are among the columns; until then it is `unanswered`.
    """

    def __init__(
        self,
        settings: NextingSettings,
        signals: Sequence[str],
        inputs: Sequence[str],
        angles: Sequence[str],
        rate: float,
        topics: Mapping[str, str] | None = None,
    ) -> None:
        self.forecaster = Forecaster(
            signals,
            rate,
            settings.horizons,
            max_horizon=settings.reach(rate),
            inputs=inputs,
            angles=angles,
        )
        self.monitor = _new_monitor(self.forecaster)
        self.topics = dict(topics or {})
        self._groups: list[Questions] = []  # each began together, on the columns there were then
        self.configure(settings)

    @property
    def columns(self) -> list[str]:
        return [*self.forecaster.signals, *self.forecaster.inputs]

    @property
    def outline(self) -> Outline:
        f = self.forecaster
        return Outline(
            self.settings, self.topics, f.signals, f.inputs, f.angles, f.rate, f.max_horizon
        )

    @property
    def predictions(self) -> Floats:
        """(time scales, signals): each signal's discounted sum, from the last row on."""
        return self.forecaster.value(self.discounts)

    @property
    def unanswered(self) -> list[str]:
        return [name for name in self.settings.questions if name not in self.answers]

    def configure(self, settings: NextingSettings) -> None:
        """Take on other horizons, time scales, questions or `learning`; a refusal changes none."""
        rate, columns = self.forecaster.rate, self.columns
        settings.check_reach(self.forecaster.max_horizon)
        discounts = [discount(seconds, rate) for seconds in settings.time_scales]
        groups = [group for group in self._groups if _still_asked(group, settings)]
        covered = [name for group in groups for name in _still_asked(group, settings)]
        new = {
            name: question
            for name, question in settings.questions.items()
            if name not in covered and set(question.signals) <= set(columns)
        }
        if new:
            groups.append(Questions(new, columns, rate, settings.features))

        self.forecaster.horizons = settings.horizons
        self.settings, self.discounts, self._groups = settings, discounts, groups
        self.forecaster.learning = settings.learning
        for group in groups:
            group.learning = settings.learning
        position = {name: index for index, name in enumerate(columns)}
        self._wiring = [
            (p, np.array([position[name] for name in p.columns]), _still_asked(p, settings))
            for p in groups
        ]
        self.answers = dict.fromkeys([*covered, *new], np.nan)  # as of the last `step`
        self.answer_errors = dict(self.answers)

    def widen(
        self,
        signals: Sequence[str],
        inputs: Sequence[str],
        angles: Sequence[str],
        topics: Mapping[str, str],
    ) -> None:
        """Take on more columns, or the same in another order, and keep what was learned."""
        self.forecaster = self.forecaster.widened(signals, inputs, angles)
        self.monitor = self.monitor.widened(signals, inputs, angles, _of_place(signals))
        self.topics.update(topics)
        self.configure(self.settings)

    def step(self, row: Floats) -> Floats:
        """(columns,) -> (horizons, signals). It also updates `answers` and `answer_errors`."""
        self.monitor.step(row)
        return self.answer(row)

    def answer(self, row: Floats) -> Floats:
        """`step` without the Monitor's, for a caller that publishes before it takes that."""
        forecasts = self.forecaster.step(row)
        for learner, columns, asked in self._wiring:
            answers = learner.step(row[columns])
            for name, index in asked.items():
                self.answers[name] = answers[index]
                self.answer_errors[name] = learner.expected_error[index]
        return forecasts

    def run(self, rows: Floats) -> Results:
        """The same as repeated `step`, for (steps, columns)."""
        if CORES == 1 or len(rows) < WORTHWHILE_ROWS:
            return Results(*self.forecaster.outlook(rows, self.discounts), *self._watch(rows))
        with ThreadPoolExecutor(1) as thread:  # it fills the waits of the Forecaster's threads
            watched = thread.submit(self._watch, rows)
            return Results(*self.forecaster.outlook(rows, self.discounts), *watched.result())

    def _watch(self, rows: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Run all but the Forecaster: the questions' answers, and their expected errors."""
        self.monitor.run(rows)
        answers, errors = {}, {}
        for learner, columns, asked in self._wiring:
            table, error_table = learner.outlook(rows[:, columns])
            for name, index in asked.items():
                answers[name], errors[name] = table[:, index], error_table[:, index]
        return answers, errors

    def interrupt(self) -> None:
        """Mark a gap or a jump in time, across which nothing is learned."""
        self.forecaster.interrupt()
        self.monitor.interrupt()
        for group in self._groups:
            group.interrupt()

    def reset(self) -> None:
        """Forget everything."""
        self.forecaster.reset()
        self.monitor.reset()
        self._groups = []
        self.configure(self.settings)

    def state(self) -> storage.State:
        """A copy of everything, which `from_state` carries on from."""
        return {
            "settings": parameters.flatten(self.settings),
            "topics": dict(self.topics),
            "forecaster": self.forecaster.state(),
            "monitor": self.monitor.state(),
            "panels": [group.state() for group in self._groups],
        }

    @classmethod
    def from_state(cls, state: storage.State) -> "Model":
        model = cls.__new__(cls)
        try:
            model.forecaster = Forecaster.from_state(state["forecaster"])
            model.monitor = (
                Monitor.from_state(state["monitor"])
                if "monitor" in state  # the first release had none
                else _new_monitor(model.forecaster)
            )
            model.topics = dict(state["topics"])
            model._groups = [Questions.from_state(group) for group in state["panels"]]
            model.configure(parameters.build(NextingSettings, state["settings"]))
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(error) from error
        return model

    def save(self, path: storage.PathLike) -> None:
        save_state(self.state(), path)

    @classmethod
    def load(cls, path: storage.PathLike) -> "Model":
        """The saved model, with the settings that it was saved with; `configure` changes them."""
        return cls.from_state(load_state(path))


def _new_monitor(forecaster: Forecaster) -> Monitor:
    signals, angles = forecaster.signals, forecaster.angles
    return Monitor(
        signals, forecaster.rate, forecaster.inputs, angles=angles, wandering=_of_place(signals)
    )


def _of_place(signals: Sequence[str]) -> list[str]:
    """Ranges and poses. On a route that repeats they follow the commands, but only by chance."""
    return list(filter(_OF_PLACE.search, signals))


def _still_asked(group: Questions, settings: NextingSettings) -> dict[str, int]:
    """The group's questions that the settings ask unchanged, and where it answers each."""
    return {
        name: index
        for index, (name, question) in enumerate(group.questions.items())
        if settings.questions.get(name) == question and settings.features == group.features
    }
