"""The reasons why there is no plan."""

from gvf_nexting.common.errors import NoPath


class StartOffMap(NoPath):
    """The start is outside the map."""


class GoalOffMap(NoPath):
    """The goal is outside the map."""


class StartBlocked(NoPath):
    """The start is in an obstacle or unknown space, or has no room for the robot nearby."""


class GoalBlocked(NoPath):
    """The goal is in an obstacle or unknown space, or too close to one for the robot to fit."""


class Unreachable(NoPath):
    """The robot fits at both ends, but no route joins them."""
