"""What the robot has been told to do: the reference's features, and the regime that it is in."""

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import LARGEST_READING, NEGLIGIBLE, clip

# In steps at 50 Hz. Each lag smooths the one before, so together they can act as a dead time.
_LAGS = (1.0, 1.5, 2.0, 2.5, 3.5, 5.0, 8.0, 14.0, 28.0)
N_LAGS = len(_LAGS)
_SLEWS = (0.4, 0.8, 1.6)  # in ranges a second: followers with a limited acceleration
_PRODUCT_LAGS = (3, 5)  # at which commands are multiplied, as speed and turn are in a curve
_MOST_MULTIPLIED = 3  # inputs; with more there are too many products to learn
_NEW_RANGE = 0.1  # of a command's known range, past its ends; higher trusts extrapolation further

AT_REST, N_REGIMES = 0, 6  # the others go from steady commands to ones that change violently
_STEADY = 0.02  # of its range, a command's change in the first of those; each next has 2.5 times

COMMAND = np.dtype(
    [
        ("value", np.float64),
        ("age", np.float64),  # steps since it was read
        ("interval", np.float64),  # the usual steps between readings
        ("lagged", np.float64, len(_LAGS)),
        ("slewed", np.float64, len(_SLEWS)),
        ("low", np.float64),  # the range that the reference has learned from
        ("high", np.float64),
    ]
)


def count_features(n_inputs: int) -> int:
    products = n_inputs * (n_inputs + 1) // 2 if n_inputs <= _MOST_MULTIPLIED else 0
    return 1 + n_inputs * (len(_LAGS) + len(_SLEWS)) + products * len(_PRODUCT_LAGS)


def lag_discounts(rate: float) -> Floats:
    """The lags span about as many seconds at any rate, and stay distinct at a slow one."""
    lags, speed = np.array(_LAGS), rate / 50
    longest = max(lags[-1] * speed, 4.0)
    lags = lags * speed if speed > 1 else lags ** (np.log(longest) / np.log(lags[-1]))
    return np.append(0.0, 1 - 1 / lags[1:])


def widen_ranges(commands: Array, features: Floats) -> None:
    """Take the commands in these rows of features as known."""
    values = features[:, 1 : 1 + len(commands)]
    commands["low"] = np.minimum(commands["low"], values.min(axis=0))
    commands["high"] = np.maximum(commands["high"], values.max(axis=0))


def variances(commands: Array, gram: Floats) -> Floats:
    """Of each command, in the rows whose features' products are summed in `gram`."""
    own, count = slice(1, 1 + len(commands)), gram[0, 0] + NEGLIGIBLE
    squares = gram.diagonal()[own] / count
    floor = 1e-9 * squares + NEGLIGIBLE**2  # above what rounding leaves of a constant
    return np.asarray(squares - (gram[0, own] / count) ** 2 + floor)


@inline_kernel
def update_features(commands: Array, x: Array, keeps: Array, rate: float) -> None:
    """A constant, the commands at each lag and each limited rate, and their products."""
    n = len(commands)
    x[0] = 1.0
    for i in range(n):
        lagged, value = commands[i].lagged, commands[i].value
        for k in range(len(_LAGS)):
            gap = value - lagged[k]
            value -= gap * keeps[k] if abs(gap) > 1e-30 else 0.0
            x[1 + k * n + i] = lagged[k] = value
    f = 1 + n * len(_LAGS)
    for i in range(n):
        command = commands[i]
        span = max(command.high, command.value) - min(command.low, command.value)
        for k in range(len(_SLEWS)):
            gap = command.lagged[2] - command.slewed[k]
            command.slewed[k] += clip(gap, _SLEWS[k] * span / rate)
            x[f] = command.slewed[k]
            f += 1
    for i in range(n if f < len(x) else 0):
        for j in range(i + 1):
            for k in _PRODUCT_LAGS:
                x[f] = commands[i].lagged[k] * commands[j].lagged[k]
                f += 1


@inline_kernel
def take_readings(commands: Array, row: Array) -> None:
    """The inputs end the row, and act on later rows only."""
    for i in range(len(commands)):
        command, reading = commands[i], row[len(row) - len(commands) + i]
        command.age += 1
        if abs(reading) < LARGEST_READING**0.5:
            if command.value:  # many drivers fall silent after a zero
                command.interval += 0.1 * (command.age - command.interval)
            command.value, command.age = reading, 0.0


@inline_kernel
def activity(commands: Array) -> tuple[float, float]:
    """How much the commands have just changed, and how far from zero they are, in their ranges."""
    change = effort = 0.0
    for i in range(len(commands)):
        lagged, span = commands[i].lagged, commands[i].high - commands[i].low + NEGLIGIBLE
        value = commands[i].value
        change = max(change, (abs(value - lagged[4]) + abs(lagged[4] - lagged[6])) / span)
        effort = max(effort, abs(value) / span)
    return min(change, 1.0), min(effort, 1.0)


@inline_kernel
def regime(change: float, effort: float) -> int:
    index, bound = int(max(change, effort) > _STEADY / 4), _STEADY
    while index < N_REGIMES - 1 and change > bound:
        index, bound = index + 1, bound * 2.5
    return index


@inline_kernel
def leverage(commands: Array, x: Array, precision: Array, rate: float) -> float:
    """How unlike the commands are to those learned from: about 1 over the number of such rows."""
    for i in range(len(commands)):
        command = commands[i]
        margin = _NEW_RANGE * (command.high - command.low)
        for value in (command.value, command.lagged[6]):
            if not command.low - margin <= value <= command.high + margin:
                return np.inf
        if command.value and command.age > max(5 * command.interval, 0.25 * rate):
            return np.inf  # its sender has stopped, and so may the robot
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += x[i] * precision[i, j] * x[j]
    return abs(total)
