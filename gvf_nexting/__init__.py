"""A sense of what comes next for any robot, learned online."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gvf_nexting.common.errors import NextingError, NoPath
from gvf_nexting.planning.failures import (
    GoalBlocked,
    GoalOffMap,
    StartBlocked,
    StartOffMap,
    Unreachable,
)

if TYPE_CHECKING:
    from gvf_nexting.nexting.basis import DiscountBasis
    from gvf_nexting.nexting.forecaster import INTERVAL_90, SURPRISE_ALARM, Forecaster
    from gvf_nexting.nexting.horde import Horde
    from gvf_nexting.nexting.monitor import Monitor
    from gvf_nexting.nexting.monitoring.events import Event
    from gvf_nexting.nexting.questions import Condition, Question, Questions, true_returns
    from gvf_nexting.nexting.tiles import TileCoder
    from gvf_nexting.planning.driving.geometry import Pose
    from gvf_nexting.planning.driving.navigator import Navigator
    from gvf_nexting.planning.driving.scan import Scan
    from gvf_nexting.planning.driving.settings import PlannerSettings
    from gvf_nexting.planning.maps import OccupancyMap
    from gvf_nexting.planning.planner import Planner
    from gvf_nexting.planning.wvf import WorldValueFunction

__version__ = "0.1.0"
__all__ = [
    "INTERVAL_90",
    "SURPRISE_ALARM",
    "Condition",
    "DiscountBasis",
    "Event",
    "Forecaster",
    "GoalBlocked",
    "GoalOffMap",
    "Horde",
    "Monitor",
    "Navigator",
    "NextingError",
    "NoPath",
    "OccupancyMap",
    "Planner",
    "PlannerSettings",
    "Pose",
    "Question",
    "Questions",
    "Scan",
    "StartBlocked",
    "StartOffMap",
    "TileCoder",
    "Unreachable",
    "WorldValueFunction",
    "true_returns",
]

# Imported on first use, so that `--help` and each node pay only for what they need.
_MODULES = {
    "Scan": "planning.driving.scan",
    "Pose": "planning.driving.geometry",
    "OccupancyMap": "planning.maps",
    "PlannerSettings": "planning.driving.settings",
    "Navigator": "planning.driving.navigator",
    "DiscountBasis": "nexting.basis",
    "Forecaster": "nexting.forecaster",
    "INTERVAL_90": "nexting.forecaster",
    "SURPRISE_ALARM": "nexting.forecaster",
    "Horde": "nexting.horde",
    "Monitor": "nexting.monitor",
    "Event": "nexting.monitoring.events",
    "Planner": "planning.planner",
    "Condition": "nexting.questions",
    "Question": "nexting.questions",
    "Questions": "nexting.questions",
    "true_returns": "nexting.questions",
    "TileCoder": "nexting.tiles",
    "WorldValueFunction": "planning.wvf",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
