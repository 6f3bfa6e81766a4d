"""The records that the questions' kernels share."""

import numpy as np

N_ESTIMATES = 4  # of a time of arrival: by three trends, and by the signal that drives it
ADDS_TIME, ADDS_ENDING = -1, -2  # in place of a cumulant's column

# A question, in numbers. No answer can lie outside low and high.
TERMS = np.dtype(
    [("summed", int), ("ends", bool)]
    + [(name, float) for name in ("gamma", "step_length", "low", "high")],
    align=True,
)

# What is known about one question at one step.
STEP = np.dtype(
    [
        ("cumulant", float),
        ("discount", float),
        ("ended", bool),
        ("is_untried", bool),  # it can end, and has neither done so before nor run its course
        ("command_changed", bool),
        ("duration", float),  # the steps that its sums usually last
        ("baseline", float),  # NaN until its signals have had a reading
        ("baseline_error", float),  # the baseline's TD error
        ("gap", float),  # to the nearest threshold, in units of that signal's usual size
        # Each of these comes twice: as things are, and had the command not just changed.
        ("arrivals", float, (2, N_ESTIMATES)),  # steps until a threshold is reached
        ("lstd", float, (2,)),  # that learner's answer, or NaN
        ("median", float),  # of like waits, or NaN
        ("linear", float),  # the linear learner's answer
        ("answer", float),
        ("expected_error", float),
    ],
    align=True,
)
