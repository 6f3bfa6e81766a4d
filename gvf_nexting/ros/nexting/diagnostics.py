"""The nexting node's health, on /diagnostics and in its log."""

import math
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from gvf_nexting.common.statistics import geometric_mean
from gvf_nexting.ros.nexting.alarms import Alarms
from gvf_nexting.ros.nexting.subscriptions import Subscriptions
from gvf_nexting.stream.live import LiveStream
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import horizon_name
from gvf_nexting.stream.signals.commands import drives
from gvf_nexting.stream.signals.selectors import columns_by_topic
from gvf_nexting.stream.timing import STALE_AFTER

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_WARM_STEPS, _WARM_HORIZONS = 200, 5  # warm-up lasts for the longer of these
_BUSIEST = 0.9  # of the time
_REPORTS_BEFORE_LOGGING = 3  # DDS discovery takes a moment


class Diagnostics:
    def __init__(
        self, node: Node, stream: LiveStream, subscriptions: Subscriptions, alarms: Alarms
    ) -> None:
        self._node, self._stream, self._subscriptions = node, stream, subscriptions
        self._alarms = alarms
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._busy = self._slowest = 0.0
        self._steps = self._reports = 0
        self._logged: dict[str, str] = {}
        self._columns: dict[str, list[int]] = {}
        self._forecast_topics = set(columns_by_topic(stream.settings.signals))

    def arrange(self, model: Model) -> None:
        self._columns = {t: list(found) for t, found in columns_by_topic(model.columns).items()}

    def count_work(self, seconds: float) -> None:
        self._busy += seconds
        if seconds > self._slowest:
            self._slowest = seconds

    def report(self, checkpoint_problem: str | None, plan_refusal: str | None) -> None:
        """Call this once a second."""
        now = self._node.get_clock().now()
        subscriptions = self._subscriptions
        topics = dict.fromkeys([*subscriptions.named, *subscriptions.active, *subscriptions.errors])
        statuses = [self._forecaster(now.nanoseconds, checkpoint_problem)]
        statuses += [self._topic(topic, now.nanoseconds) for topic in topics]
        if plan_refusal is not None:
            level = ERROR if plan_refusal else OK
            statuses.append(self._status("plan", level, plan_refusal or "accepted", {}))
        if self._stream.model:
            statuses.append(self._alarms.summary(self._stream.model.monitor))
        report = DiagnosticArray(status=statuses)
        report.header.stamp = now.to_msg()
        self._publisher.publish(report)
        self._busy = self._slowest = 0.0
        self._reports += 1

    def _forecaster(self, now: int, checkpoint_problem: str | None) -> DiagnosticStatus:
        stream = self._stream
        values: dict[str, object] = {}
        if not now:
            level, text = WARN, "use_sim_time is set, but nothing has come on /clock"
        elif not (stream.scheduler and stream.model):
            level, text = WARN, "waiting for a first reading"
            if stream.resolver.discovers and not self._subscriptions.active:
                text = "no standard sensor topic yet; waiting for one, or set `signals`"
        elif not stream.rate:
            level, text = OK, "measuring the rate; forecasts repeat the last reading"
        else:
            model, forecaster = stream.model, stream.model.forecaster
            steps, self._steps = forecaster.steps - self._steps, forecaster.steps
            warm = max(_WARM_STEPS, _WARM_HORIZONS * max(forecaster.horizons) * forecaster.rate)
            level, text = OK, "warming up" if forecaster.steps < warm else "forecasting"
            if self._busy > _BUSIEST:
                level, text = WARN, "overloaded; lower `rate` or choose fewer signals"
            values = {
                "signals": len(forecaster.signals),
                "rate (Hz)": forecaster.rate,
                "steps": forecaster.steps,
                "learning": forecaster.learning,
                "warm-up (%)": min(100, int(100 * forecaster.steps / warm)),
                "mean step time (ms)": 1000 * self._busy / steps if steps > 0 else math.nan,
                "longest step time (ms)": 1000 * self._slowest,
                "missed ticks": stream.scheduler.missed,
                **_skills(model, list(range(len(forecaster.signals)))),
            }
        if checkpoint_problem:
            level, text = ERROR, checkpoint_problem
        return self._status("forecaster", level, text, values)

    def _topic(self, topic: str, now: int) -> DiagnosticStatus:
        stream = self._stream
        unmatched = [why for s, why in stream.resolver.unmatched.items() if s.topic == topic]
        values: dict[str, object] = {}
        level, text = OK, "receiving"
        if topic in self._subscriptions.errors:
            level, text = ERROR, self._subscriptions.errors[topic]
        elif topic not in stream.latest:
            level, text = WARN, self._subscriptions.absence(topic)
        elif unmatched:
            level, text = WARN, "; ".join(unmatched)
        if stream.scheduler and stream.model and topic in stream.latest:
            model, columns = stream.model, self._columns.get(topic, [])
            mask, periods = stream.scheduler.stale(now), stream.scheduler.periods()[columns]
            stale = [model.columns[column] for column in columns if mask[column]]
            age = (now - stream.latest[topic].receipt) / 1e9
            if level == OK and len(stale) == len(columns) and (columns or age > STALE_AFTER):
                level, text = WARN, "stale"
            rate = 1 / min(periods[periods > 0], default=math.nan)
            values = {"rate (Hz)": rate, "age (s)": age, "stale signals": ", ".join(stale)}
            values |= _skills(model, [c for c in columns if c < len(model.forecaster.signals)])
        is_found = not stream.settings.inputs and drives(
            topic, stream.resolver.types.get(topic, "")
        )
        if level == WARN and is_found and topic not in self._forecast_topics:
            level, text = OK, "no commands just now"  # as on any parked robot
        return self._status(topic, level, text, values)

    def _status(
        self, subject: str, level: bytes, text: str, values: Mapping[str, object]
    ) -> DiagnosticStatus:
        complaint = text if level == WARN else ""  # errors were logged as they happened
        if self._reports >= _REPORTS_BEFORE_LOGGING and self._logged.get(subject) != complaint:
            self._logged[subject] = complaint
            if complaint:
                self._node.get_logger().warning(f"{subject}: {complaint}")
        node = self._node.get_fully_qualified_name()
        pairs = [
            KeyValue(key=key, value=f"{value:.4g}" if isinstance(value, float) else str(value))
            for key, value in values.items()
        ]
        return DiagnosticStatus(
            level=level, name=f"{node[1:]}: {subject}", message=text, hardware_id=node, values=pairs
        )


def _skills(model: Model, signals: list[int]) -> dict[str, float]:
    """At each horizon, the geometric mean of these signals' error over persistence's."""
    means = geometric_mean(model.forecaster.skill[:, signals]).tolist() if signals else []
    return {
        f"skill {horizon_name(seconds)} (MSE / persistence)": mean
        for seconds, mean in zip(model.settings.horizons, means, strict=False)
    }
