"""Tables in long format, where a key column says whose readings each row holds."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gvf_nexting.common.arrays import Array, Floats, Indices
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.events import Batch, Events, Timeline
from gvf_nexting.recordings.tables.layout import MAX_COLUMNS
from gvf_nexting.recordings.tables.store import ColumnStore, Rows, label_column

_KEY = re.compile(
    r"(topic|signal|series|variable|metric|measurement|field|param(eter)?|tag|key|name|instance|"
    r"sensor|imu|channel|device|joint|motor|axis|robot|vehicle|agent|node|body|marker|"
    r"(field\.)?child_frame|multi|can)([ _.]?(id|name|index|no))?|id|(?-i:I|C)",
    re.IGNORECASE,
)
_DISORDER = 10**9  # ns; one series' time going back by more is a rewind
_MAX_SUSPECTS = 64  # columns; keys come first
_BLOCK_CELLS = 1 << 18


class Split:
    """Finds the keys among a table's columns of numbers and of `labels`, unless some are asked."""

    def __init__(
        self,
        store: ColumnStore,
        numbers: Sequence[str],
        values: Sequence[str],
        labels: Mapping[str, Sequence[str]],
        asked: Sequence[str] | None,
    ) -> None:
        self._store = store
        self.repeats = 0  # rows that have the time of the one before in their series
        self._labels = {name: texts for name, texts in labels.items() if name not in numbers}
        known = [*self._labels, *numbers]
        if unknown := set(asked or ()).difference(known):
            raise NextingError(
                f"--split-by: there is no {listed(unknown)}; there is {listed(known)}"
            )
        self.keys = self._find(known, values) if asked is None else list(asked)
        self._values = [name for name in values if name not in self.keys]
        self._series: dict[tuple[float, ...], int] = {}
        self._names: list[list[str]] = []  # of each series' columns
        for _, cells in store.blocks(self._stored(self.keys)) if self.keys else ():
            self._number(cells)
        self.columns = [name for names in self._names for name in names]

    def names_of(self, columns: set[str]) -> set[str]:
        pairs = (pair for names in self._names for pair in zip(self._values, names, strict=True))
        return {name for column, name in pairs if column in columns}

    def blocks(self) -> Iterator[Rows]:
        """In order of time, with each series in columns of its own."""
        size = max(_BLOCK_CELLS // (len(self.columns) + 1), 256)
        for events in filter(None, Timeline(_DISORDER).order(self._batches(), len(self._names))):
            for start in range(0, len(events), size):
                yield self._widened(events[start : start + size])

    def _stored(self, names: Sequence[str]) -> list[str]:
        return [label_column(name) if name in self._labels else name for name in names]

    def _find(self, known: Sequence[str], values: Sequence[str]) -> list[str]:
        suspects = known[:_MAX_SUSPECTS]
        if not suspects or not values:
            return []
        names = list(dict.fromkeys([*suspects, *values[:_MAX_SUSPECTS]]))
        stamps, cells = self._store.sample(self._stored(names))
        columns = dict(zip(names, cells, strict=True))
        keys: list[str] = []
        for name in sorted(suspects, key=lambda name: not _KEY.fullmatch(name)):
            others = {n: columns[n] for n in values[:_MAX_SUSPECTS] if n != name and n not in keys}
            if others and _is_key(name, name in self._labels, stamps, columns[name], others):
                keys.append(name)
                # A second key must tell apart the rows that this one leaves together.
                order = np.argsort(columns[name], kind="stable")
                stamps, columns = stamps[order], {n: c[order] for n, c in columns.items()}
        return sorted(keys, key=known.index)

    def _number(self, keys: Floats) -> Indices:
        """The series of each row, given the cells of its keys."""
        found, first, places = np.unique(np.nan_to_num(keys.T, nan=-1), True, True, axis=0)
        for key in map(tuple, found[np.argsort(first)].tolist()):
            if self._series.setdefault(key, len(self._series)) == len(self._names):
                self._names.append(self._named(key))
            if len(self._names) * len(self._values) > MAX_COLUMNS:
                raise NextingError(
                    f"a column for each {' and '.join(self.keys)} would pass the limit of "
                    f"{MAX_COLUMNS:,}; keep only the rows that you need, or use --split-by"
                )
        return np.array([self._series[tuple(key)] for key in found.tolist()])[places.ravel()]

    def _named(self, key: tuple[float, ...]) -> list[str]:
        """Foxglove's topic is all the name that its value needs. An instance gives GyrX[I=0]."""
        label = ",".join(
            self._labels[name][int(cell)] or "?" if name in self._labels else f"{name}={cell:.15g}"
            for name, cell in zip(self.keys, key, strict=True)
        )
        return [label if name.lower() == "value" else f"{name}[{label}]" for name in self._values]

    def _batches(self) -> Iterator[Batch]:
        for stamps, cells in self._store.blocks([*self._stored(self.keys), *self._values]):
            series, values = self._number(cells[: len(self.keys)]), cells[len(self.keys) :].T
            yield Batch(Events(stamps, series, np.zeros(len(stamps), bool), values), 0)

    def _widened(self, events: Events) -> Rows:
        stamps, places = np.unique(events.stamps, return_inverse=True)
        columns: dict[str, Floats] = {}
        for series in np.unique(events.topics).tolist():
            own = events.topics == series
            cells = np.full((len(stamps), len(self._values)), np.nan)
            cells[places[own]] = events.values[own]
            self.repeats += int(np.count_nonzero(np.diff(places[own]) == 0))
            columns.update(zip(self._names[series], cells.T, strict=True))
        return stamps, columns


def _is_key(
    name: str, is_text: bool, stamps: Indices, keys: Floats, others: Mapping[str, Floats]
) -> bool:
    """Whether rows with different cells in this column are of different sources.

    A mode or a state also takes few values, but the rows around its changes are of one source.
    """
    if not np.isfinite(keys).all() or np.any(keys % 1):
        return False
    is_named, distinct = bool(_KEY.fullmatch(name)), len(np.unique(keys))
    if not 1 < distinct <= len(keys) / 3:
        return False
    changes, waits = keys[1:] != keys[:-1], np.diff(stamps)
    if is_named and np.mean(waits[changes] < 0) > 0.3:
        return True  # one series comes after another
    if np.mean(waits == 0) > 0.2 and np.mean(changes[waits == 0]) > 0.95:
        # Unlike a reading under a coarse clock, it comes round again at each time.
        is_few = distinct <= 2 * np.unique(stamps, return_counts=True)[1].max()
        if is_few and (is_named or is_text or np.any(stamps % 10**9)):
            return True
    if not is_text and not (is_named and name.lower().endswith(("id", "instance"))):
        # Numbers called sensor, motor or I may be readings, unless they keep to a round.
        keeps_round = np.mean(keys[distinct:] == keys[:-distinct]) > 0.8 and changes.mean() > 0.8
        return bool(keeps_round and (is_named or _is_smoother_apart(keys, list(others.values()))))
    if is_named and (changes.mean() > 0.25 or "value" in map(str.lower, others)):
        return True
    # Between those of a fast source, a slow one's rows come singly.
    singles = np.count_nonzero(changes[1:] & changes[:-1])
    takes_turns = singles > max(changes.sum() / 3, 3) if is_named else changes.mean() > 0.25
    return bool(takes_turns and _is_smoother_apart(keys, list(others.values())))


def _is_smoother_apart(keys: Array, columns: Sequence[Floats]) -> bool:
    """Whether most columns jump when the key changes, and go on where they were when it returns."""
    order = np.argsort(keys, kind="stable")
    changes = keys[1:] != keys[:-1]
    returns = (np.diff(keys[order]) == 0) & (np.diff(order) > 1)
    votes = []
    for cells in columns:
        jumps, steps = np.abs(np.diff(cells)[changes]), np.abs(np.diff(cells[order])[returns])
        jumps, steps = jumps[np.isfinite(jumps)], steps[np.isfinite(steps)]
        if jumps.any() and steps.any():
            votes.append(steps.mean() < 0.5 * jumps.mean())
    return 2 * sum(votes) >= len(votes) > 0
