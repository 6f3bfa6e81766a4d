"""Asks the Forecaster about moments between steps, with all that is known of the commands.

Times are nanoseconds of receipt. A late sensor's reading is placed when it arrives, so its delay
is learned as dead time, and the forecast that far ahead is an estimate of the present.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.nexting.forecaster import Forecaster
from gvf_nexting.stream.ahead.plans import CommandPlan
from gvf_nexting.stream.scheduler import StepScheduler
from gvf_nexting.stream.signals.selectors import columns_by_topic

_COMMANDS_KEPT = 128  # more reach back over a longer wait for a step
_STEPS_ROLLED = 50  # for each step on a plan; higher uses newer readings, and takes longer
_SOONEST = 1e-9  # seconds; a horizon must be positive


class Lookahead:
    def __init__(self, forecaster: Forecaster, scheduler: StepScheduler) -> None:
        self.forecaster, self._scheduler = forecaster, scheduler
        self.input_topics = set(columns_by_topic(forecaster.inputs))
        self.plan: CommandPlan | None = None
        self._asked: tuple[object, list[float], int] = None, [], 0  # the plan, horizons and step
        self._answers = np.empty((2, 0, 0, 0))
        self._period = round(1e9 / forecaster.rate)
        self._times = deque([0], _COMMANDS_KEPT)
        self._commands = deque([[0.0] * len(forecaster.inputs)], _COMMANDS_KEPT)

    def note_commands(self, row: Sequence[float], now: int) -> None:
        """Take the row that a message of an input topic gave."""
        pairs = zip(row[len(self.forecaster.signals) :], self._commands[-1], strict=True)
        self._commands.append([new if math.isfinite(new) else held for new, held in pairs])
        if now < self._times[-1]:  # the clock went back
            self._times, self.plan = deque([0] * len(self._times), _COMMANDS_KEPT), None
        self._times.append(now)

    def is_planned(self, now: int) -> bool:
        if self.plan and now > self.plan.end:
            self.plan = None
        return self.plan is not None

    def heard(self, column: int) -> int:
        """When the column's newest reading was placed."""
        return self._scheduler.heard(column)

    def at(self, time: int, later: Floats, now: int, holds: bool) -> tuple[Floats, Floats]:
        """Forecasts and expected errors, (later, signals), for some seconds after a time.

        Without a plan the commands go on as they usually do, or with `holds` stay as they are.
        """
        since = (time - self._scheduler.stepped(time)) / 1e9
        return self._from_step(later + since, now, holds)

    def on_plan(self, since: float, now: int) -> tuple[Floats, Floats]:
        """The same for the Forecaster's own horizons, from `since` seconds after the last step.

        A plan takes as long to ask about as it has steps. So at a high rate one question also
        answers the next few steps, and the cost of a step stays the same.
        """
        forecaster, horizons = self.forecaster, self.forecaster.horizons
        if since:
            return self._from_step(np.add(horizons, since), now, holds=True)
        plan, asked, step = self._asked
        age = forecaster.steps - step
        if plan is not self.plan or asked != horizons or not 0 <= age < self._answers.shape[1]:
            self._asked, age = (self.plan, horizons, forecaster.steps), 0
            later = np.arange(math.ceil(max(horizons) * forecaster.rate / _STEPS_ROLLED))
            ahead = np.add.outer(later / forecaster.rate, horizons)
            answers = self._from_step(ahead.ravel(), now, holds=True)
            self._answers = np.reshape(answers, (2, *ahead.shape, -1))
        return self._answers[0, age], self._answers[1, age]

    def _from_step(self, horizons: Floats, now: int, holds: bool) -> tuple[Floats, Floats]:
        forecaster = self.forecaster
        horizons = np.clip(horizons, _SOONEST, forecaster.max_horizon)
        if not (self.is_planned(now) or (holds and forecaster.inputs)):
            return forecaster.forecast(horizons), forecaster.expected_error_at(horizons)
        commands = self._commands_ahead(math.ceil(horizons.max() * forecaster.rate), now)
        return forecaster.what_if(commands, horizons, expected_error=True)

    def _commands_ahead(self, steps: int, now: int) -> Floats:
        """(steps, inputs): those that were heard since the last step, and then the plan's."""
        plan, stepped = self.plan, self._scheduler.stepped(now)
        last_change = plan.end if plan else self._times[-1]
        steps = max(min(steps, (last_change - stepped) // self._period + 1), 1)
        times = stepped + self._period * np.arange(1, steps + 1)
        heard = np.searchsorted(self._times, times, side="right").clip(1) - 1
        commands = np.array([self._commands[index] for index in heard], np.float64)
        if plan:
            points = np.searchsorted(plan.times, times, side="right") - 1
            rows = np.flatnonzero((points >= 0) & (times > now))
            columns = [self.forecaster.inputs.index(name) for name in plan.names]
            commands[rows[:, None], columns] = plan.values[points[rows]]
        return commands
