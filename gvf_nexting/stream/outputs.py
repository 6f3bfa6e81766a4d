"""The topics that a model's results go to, in the node and in a file of predictions."""

from collections.abc import Sequence
from typing import NamedTuple

from gvf_nexting.stream.settings import NextingSettings, horizon_name, time_scale_name


class Output(NamedTuple):
    name: str  # under the node's own
    labels: Sequence[str]
    field: str  # of the model's Results
    key: int | str | None = None  # the horizon, time scale or question in that field
    ahead: int = 0  # nanoseconds from the step to the time that the values are for


def outputs_of(settings: NextingSettings, signals: Sequence[str]) -> list[Output]:
    """Forecasts come first, since their latency matters most."""
    return [
        *(
            Output(f"{kind}/{horizon_name(seconds)}", signals, f"{kind}s", h, round(seconds * 1e9))
            for kind in ("forecast", "expected_error")
            for h, seconds in enumerate(settings.horizons)
        ),
        Output("surprise", signals, "surprise"),
        *(
            Output(f"prediction/{time_scale_name(seconds)}", signals, "predictions", index)
            for index, seconds in enumerate(settings.time_scales)
        ),
        *(
            Output(f"{kind}/{name}", [name], field, name)
            for kind, field in (("prediction", "answers"), ("expected_error", "answer_errors"))
            for name in settings.questions
        ),
    ]
