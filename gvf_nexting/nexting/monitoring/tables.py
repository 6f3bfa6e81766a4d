"""Everything that a Monitor holds. The names are keys in stored files."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.monitoring.commands import (
    COMMAND,
    N_LAGS,
    N_REGIMES,
    count_features,
    lag_discounts,
)

TICK_RATE = 50.0  # a tick is one step, or at faster rates as many as make up 1/50 s
LONGEST_BLOCK = 256  # ticks between updates of the reference; higher keeps more of an onset out
GROUP = 64  # signals among which peers are looked for; higher costs more for each

# The checks of a signal. The first two kinds are means of an error over each of SPANS.
SPANS = (1.0, 4.0, 16.0, 64.0)  # in ticks: the discounts are 1 - 1 / span
GIVEN_COMMANDS, GIVEN_PEERS, JUMP, HOLD, GAP, N_CHECKS = 0, 4, 8, 9, 10, 11
COUNT, SQUARES, PEAK = 0, 1, 2  # what is tallied of each check

SIGNAL = np.dtype(
    [
        ("wraps", np.bool_),
        # The last reading.
        ("reading", np.float64),
        ("origin", np.float64),  # the first one, from which the level is measured
        ("level", np.float64),  # unwrapped
        ("lowest", np.float64),
        ("highest", np.float64),
        ("age", np.float64),  # in steps
        ("interval", np.float64),  # the usual steps between readings
        ("is_new", np.bool_),  # it has had its first reading since the reference last learned
        ("is_fresh", np.bool_),
        ("run", np.float64),  # readings since an interruption
        ("error", np.float64),  # of the reference
        ("change", np.float64),  # from the one before
        ("trend", np.float64),  # the recent change per step
        ("motion", np.float64),  # the recent share of changes that were large and kept direction
        ("checks", np.float64, N_CHECKS),
        # What is normal.
        ("experience", np.float64),  # steps that it has been learned from
        ("spread", np.float64),  # the standard deviation of the level
        ("is_explained", np.bool_),  # by the commands
        ("last_mean", np.float64),  # of the level in the last block
        ("record", np.float64),  # recent blocks that the reference foretold, less those it missed
        ("may_repeat", np.bool_),  # it is read in steps, and steady commands would hold it on one
        ("misfit", np.float64),  # the error to allow for each unit of doubt
        ("stir", np.float64),  # a change that is far above the usual
        ("peers", np.int64, 2),
        ("peer_weights", np.float64, 2),
        # Its alarm. Scores are in multiples of a limit, and times in steps.
        ("alarm", np.bool_),
        ("score", np.float64),
        ("own_score", np.float64),  # of the checks that no other signal enters
        ("unease", np.float64),  # the long mean of the slow checks' scores
        ("bias", np.float64),  # a longer one, of the slowest's score with its sign
        ("rising", np.float64),  # for how long the score has been over half, before the alarm
        ("duration", np.float64),
        ("calm", np.float64),  # since the score was last high
        ("effort", np.float64),  # of the commands at that time
        ("off", np.float64),  # for how long single readings have been far off
        ("size", np.float64),  # the highest score
        ("blame", np.float64),
        ("kind", np.int64),
        ("distrust", np.float64),  # how long until it is learned from again
        ("tainted", np.int64),  # how many of the waiting blocks must not be learned from
    ]
)
CLOCK = np.dtype(
    [
        ("rate", np.float64),
        ("tick", np.int64),  # in steps
        ("keeps", np.float64, N_LAGS),  # the discount of each lag
        ("steps", np.int64),
        ("frozen", np.bool_),
        ("filled", np.int64),  # rows of the newer block
        ("waiting", np.int64),  # rows of the older one
        ("block", np.int64),  # how many rows the newer one is to have
        ("changes", np.float64, len(SPANS)),  # of the commands, over each span
        ("efforts", np.float64, len(SPANS)),
        ("doubts", np.float64, len(SPANS)),  # the root of their leverage
        ("regimes", np.int64, len(SPANS)),
    ]
)


class Tables(NamedTuple):
    """What each step works on."""

    clock: Array
    commands: Array
    signals: Array
    features: Array
    weights: Array  # (signals, features)
    precision: Array  # (features, features)
    limits: Array  # (signals, regimes, checks)
    block: Array  # (ticks, features + signals): the newest rows, not yet learned from
    tally: Array  # (3, signals, regimes, checks): the checks' values in those rows


class Memory(NamedTuple):
    """What the reference and the limits are worked out from."""

    block: Array  # the one before, which waits in case an alarm is about to start
    tally: Array
    usual: Array  # the tally of all that was healthy
    gram: Array  # (features, features): sums of products
    cross: Array  # (signals, features)
    slopes: Array  # (signals, features): as `cross`, of changes; the first sums their squares
    products: Array  # (signals, signals in its group)
    wandering: list[int]  # the signals that are declared to


def new_tables(
    n_signals: int, wraps: Array, rate: float, wandering: list[int]
) -> tuple[Tables, Memory]:
    """`wraps` marks the angles among all columns."""
    n_inputs = len(wraps) - n_signals
    n = count_features(n_inputs)
    clock, signals = np.zeros(1, CLOCK), np.zeros(n_signals, SIGNAL)
    clock["rate"], clock["tick"] = rate, max(round(rate / TICK_RATE), 1)
    clock["keeps"] = lag_discounts(rate)
    signals["wraps"], signals["reading"], signals["interval"] = wraps[:n_signals], np.nan, 1.0
    limits = np.full((n_signals, N_REGIMES, N_CHECKS), np.inf)
    block, tally = np.zeros((LONGEST_BLOCK, n + n_signals)), np.zeros((3, *limits.shape))
    weights, square, group = np.zeros((n_signals, n)), np.zeros((n, n)), min(n_signals, GROUP)
    commands = np.zeros(n_inputs, COMMAND)
    tables = Tables(clock, commands, signals, np.zeros(n), weights, square, limits, block, tally)
    products = np.zeros((n_signals, group))
    sums = block, tally, tally, square, weights, weights, products
    return tables, Memory._make([*map(np.zeros_like, sums), wandering])


def copy_signals(
    old: tuple[Tables, Memory], new: tuple[Tables, Memory], signals: list[int], places: list[int]
) -> None:
    """Copy what was learned of the commands, and of these signals."""
    (tables, memory), (wider, wider_memory) = old, new
    for name in ("clock", "commands", "features"):
        getattr(wider, name)[:] = getattr(tables, name)
    wider.signals[places] = tables.signals[signals]
    wider.clock["filled"] = wider.clock["waiting"] = 0
    wider_memory.gram[:], wider_memory.cross[places] = memory.gram, memory.cross[signals]
    wider_memory.slopes[places] = memory.slopes[signals]
    wider_memory.usual[:, places] = memory.usual[:, signals]
    for signal, place in zip(signals, places, strict=True):
        for other, other_place in zip(signals, places, strict=True):
            if signal // GROUP == other // GROUP and place // GROUP == other_place // GROUP:
                product = memory.products[signal, other % GROUP]
                wider_memory.products[place, other_place % GROUP] = product
