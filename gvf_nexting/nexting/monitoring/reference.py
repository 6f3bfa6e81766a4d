"""What each signal should read, given the commands and its peers.

The reference is a GVF with a discount of 0 on the commands' features, solved by least squares. It
sees none of the signal's own past, so it cannot follow a fault as a forecast does. Rows are learned
a block at a time and one block late, so that a fault's onset can be left out.
"""

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.nexting.monitoring import commands, limits
from gvf_nexting.nexting.monitoring.tables import LONGEST_BLOCK, Memory, Tables
from gvf_nexting.nexting.readings import NEGLIGIBLE

_SHORTEST_BLOCK = 16  # ticks; higher starts later, and costs less at first
_BLOCKS = 8  # a block is this many times shorter than all before it; higher learns sooner
_MEMORY = 30_000.0  # ticks, or ten minutes at 50 Hz; higher tells slower drifts from wandering
_RIDGE = 1e-4  # higher fits fast responses less closely
_EXPLAINED = 0.3  # the most variance that the commands may leave; higher trusts them more often
_INTEGRATES = 0.6  # share of its changes that a command's level tells; higher finds fewer such
_BEST_RECORD = 12  # blocks; higher goes on trusting the commands through more misses
_UNEASY = 0.35  # a score that, if it lasts, stops learning; higher learns slow faults away
_HARDER = 1.2  # growth of a command's variance in one block that starts the warm-up again
_PEER = 0.5  # the most of an error's variance that a peer may leave; higher uses weaker peers


def learn(tables: Tables, memory: Memory) -> None:
    """Learn from the older block, and let the newer one wait in its place."""
    clock, signals = tables.clock[0], tables.signals
    if clock["waiting"]:
        trusted = (signals["tainted"] == 0) & (signals["distrust"] == 0)
        creeps = (signals["unease"] > _UNEASY) | (abs(signals["bias"]) > _UNEASY / 2)
        trusted &= ~(signals["is_explained"] & creeps)
        _remember(tables, memory, memory.block[: clock["waiting"]], trusted)
        limits.remember(tables, memory, trusted, clock["waiting"] / _MEMORY)
        refit(tables, memory)
    memory.block[: clock["filled"]] = tables.block[: clock["filled"]]
    memory.tally[:], tables.tally[:] = tables.tally, 0.0
    signals["tainted"] -= signals["tainted"] > 0
    clock["waiting"], clock["filled"] = clock["filled"], 0
    clock["block"] = min(max(memory.gram[0, 0] // _BLOCKS, _SHORTEST_BLOCK), LONGEST_BLOCK)


def refit(tables: Tables, memory: Memory) -> None:
    """Work out the reference and the limits from all that is remembered."""
    if memory.gram[0, 0]:
        _fit(tables, memory)
        limits.update(tables, memory)


def _remember(tables: Tables, memory: Memory, block: Floats, trusted: Array) -> None:
    n, signals = len(tables.features), tables.signals
    x, levels = block[:, :n], block[:, n:]
    if (signals["is_explained"] & ~trusted).any():
        return  # or else these commands would count as known, with nothing learned of them
    if not trusted.all():  # the reference stands in for them, and so stays as it is
        levels[:, ~trusted] = x @ tables.weights[~trusted].T
    _keep_record(signals, levels, x @ tables.weights.T)
    keep = 1 - len(x) / _MEMORY
    if signals["is_new"].any():  # the rows from before it was read must not outweigh it
        keep = min(keep, _SHORTEST_BLOCK / (memory.gram[0, 0] + 1))
        signals["is_new"] = False
    commands.widen_ranges(tables.commands, x)
    before = commands.variances(tables.commands, memory.gram)
    memory.gram[:] = keep * memory.gram + x.T @ x
    growth = (commands.variances(tables.commands, memory.gram) / before).max(initial=1)
    ticks = min(tables.clock["steps"][0] / tables.clock["tick"][0], _MEMORY)
    if growth > _HARDER and memory.gram[0, 0] > ticks / 4:  # unless it has just forgotten
        signals["experience"][trusted] /= growth  # gentle driving says little of hard driving
    memory.cross[:] = keep * memory.cross + levels.T @ x
    changes = np.diff(levels, axis=0).T
    slopes = changes @ x[1:]
    slopes[:, 0] = np.square(changes).sum(axis=1)
    memory.slopes[:] = keep * memory.slopes + slopes
    memory.products[:] = keep * memory.products + _within_groups(levels.T, levels.T, memory)


def _keep_record(signals: Array, levels: Floats, expected: Floats) -> None:
    """A fit proves little: the reference must foretell new rows better than "as before" does."""
    error = np.square(levels - expected).mean(axis=0)
    moved = np.square(levels - signals["last_mean"]).mean(axis=0)
    outcome = (error < moved / 2) - 2.0 * (error > 2 * moved + (0.2 * signals["spread"]) ** 2)
    signals["record"] = np.clip(signals["record"] + outcome, -2, _BEST_RECORD)
    signals["last_mean"] = levels.mean(axis=0)


def _fit(tables: Tables, memory: Memory) -> None:
    signals, gram, count = tables.signals, memory.gram, memory.gram[0, 0]
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), NEGLIGIBLE))
    scale = scale[:, None] * scale
    tables.precision[:] = np.linalg.inv(gram * scale + _RIDGE * np.eye(len(gram))) * scale
    tables.weights[:] = memory.cross @ tables.precision

    covariance = (memory.products - _within_groups(tables.weights, memory.cross, memory)) / count
    own = np.arange(len(signals))
    diagonal = own, own % covariance.shape[1]
    variance = memory.products[diagonal] / count - (memory.cross[:, 0] / count) ** 2
    signals["spread"] = np.sqrt(np.maximum(variance, 0))
    # A position seems explained for as long as the commands repeat, but they set only its speed.
    steered = memory.slopes[:, 1:] ** 2 > _INTEGRATES * memory.slopes[:, :1] * gram.diagonal()[1:]
    signals["is_explained"] = (covariance[diagonal] < _EXPLAINED * variance) & ~steered.any(axis=1)
    signals["is_explained"] &= signals["record"] >= 3
    _choose_peers(signals, covariance)


def _choose_peers(signals: Array, covariance: Floats) -> None:
    """Regress each signal's error on the one or two others in its group that tell most of it."""
    n, size = covariance.shape
    own = np.arange(n)
    place = own % size
    group = np.minimum((own - place)[:, None] + np.arange(size), n - 1)
    error = np.maximum(covariance[own, place], NEGLIGIBLE)
    others = error[group]
    others[own, place] = np.inf
    others[signals["is_explained"][:, None] & ~signals["is_explained"][group]] = np.inf

    first = np.argmax(covariance**2 / others, axis=1)
    slope, of_first = covariance[own, first] / others[own, first], covariance[group[own, first]]
    left = error - slope * covariance[own, first]
    overlap = of_first / others[own, first, None]
    rest = covariance - slope[:, None] * of_first
    room = np.maximum(others - overlap * of_first, 0.05 * others)  # a twin adds nothing
    second = np.argmax(rest**2 / room, axis=1)
    weight = rest[own, second] / room[own, second]
    weight *= weight * rest[own, second] > (1 - _PEER) * left
    helps = left - weight * rest[own, second] < _PEER * error
    signals["peers"] = group[own, [first, second]].T
    signals["peer_weights"] = (helps * np.array([slope - weight * overlap[own, second], weight])).T


def _within_groups(left: Floats, right: Floats, memory: Memory) -> Floats:
    """`left @ right.T`, of which each signal's row keeps the columns of its own group."""
    products = np.zeros_like(memory.products)
    n, size = products.shape
    for first in range(0, n, size):
        group = slice(first, first + size)
        products[group, : n - first] = left[group] @ right[group].T
    return products
