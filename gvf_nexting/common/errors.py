"""The errors that a user can cause."""


class NextingError(Exception):
    """Bad input. The message names the cause and the fix, and is shown with no traceback."""


class NoPath(NextingError):
    """The planner has no way from the start to the goal."""
