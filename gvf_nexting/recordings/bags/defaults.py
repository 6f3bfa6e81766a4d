"""Which of a bag's signals are forecast when none are named."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.recordings.recording import NothingToForecast
from gvf_nexting.stream.signals.expansion import NoNumbers, expand
from gvf_nexting.stream.signals.extractors import RowExtractor
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.signals.topics import (
    is_bulk,
    is_command,
    is_flight_state,
    is_plumbing,
    is_sensor,
    is_transform,
)

# A topic is added only while the signals stay within these totals.
_MAX_SENSOR_SIGNALS = 1000
_MAX_OTHER_SIGNALS = 128
_MAX_MESSAGE = 1 << 16  # bytes, for a type that is not a standard sensor


def default_selectors(sources: Sequence[Source]) -> tuple[list[str], list[str]]:
    """Standard sensors, then other numbers; failing those TF, and failing that commands."""
    choice = _Choice()
    present = sorted((source for source in sources if source.count), key=lambda s: s.name)
    topics = [s for s in present if not is_plumbing(s.name, s.type)]
    sensors = [s for s in topics if is_sensor(s.name, s.type)]
    commands = [s for s in topics if is_command(s.name, s.type)]
    choice.add_whole(sensors, _MAX_SENSOR_SIGNALS)
    choice.add_moving_first([s for s in topics if s not in sensors and s not in commands])
    if not choice.selectors:
        frames = [s for s in present if is_transform(s.type) and "static" not in s.name]
        choice.add_moving_first(frames)
    if not choice.selectors:
        choice.add_whole(commands, _MAX_OTHER_SIGNALS)
    elif commands:
        choice.skipped["commands are not forecast, but are the default --inputs"] = commands
    notes = [
        f"Skipped {listed(source.name for source in skipped)}: {reason}."
        for reason, skipped in choice.skipped.items()
    ]
    if choice.thinned:
        notes.append(f"Skipped the constant fields of {listed(choice.thinned, 6)}, to leave room.")
    if not choice.selectors:
        found = listed(f"{source.name} ({source.type})" for source in present)
        raise NothingToForecast(
            "\n".join([f"the recording holds no numbers to forecast; it has {found}", *notes])
        )
    return list(dict.fromkeys(choice.selectors)), notes


def holds_bulk(source: Source) -> bool:
    is_large = max(map(len, source.examples), default=0) > _MAX_MESSAGE
    return is_bulk(source.type) or (is_large and not is_sensor(source.name, source.type))


class _Choice:
    def __init__(self) -> None:
        self.selectors: list[str] = []
        self.skipped: dict[str, list[Source]] = defaultdict(list)
        self.thinned: list[str] = []
        self._total = 0

    def add_whole(self, sources: Sequence[Source], limit: int) -> None:
        for source, names in self._offers(sources).items():
            self._add(source, [source.name], len(names), limit)

    def add_moving_first(self, sources: Sequence[Source]) -> None:
        """If not all fit, only what moves: measurements before flags, and fast before slow."""
        offers = self._offers(sources)
        levels = {source: _levels(source, names) for source, names in offers.items()}
        moving = {s: [name for name, count in levels[s].items() if count > 1] for s in offers}
        all_fit = self._total + sum(map(len, offers.values())) <= _MAX_OTHER_SIGNALS
        if all_fit or not any(moving.values()):
            self.add_whole(sorted(offers, key=lambda s: not moving[s]), _MAX_OTHER_SIGNALS)
            return

        def rank(source: Source) -> tuple[bool, bool, int]:
            is_measured = max(levels[source].values()) > 4  # a flag or a mode has fewer values
            return is_flight_state(source.type), is_measured, source.count

        for source in sorted(offers, key=rank, reverse=True):
            names = moving[source]
            if len(names) < len(offers[source]):
                self.thinned.append(source.name)
            selectors = [source.name] if names == offers[source] else names
            if names:
                self._add(source, selectors, len(names), _MAX_OTHER_SIGNALS)

    def _add(self, source: Source, selectors: list[str], count: int, limit: int) -> None:
        if self._total + count > (limit if self._total else _MAX_SENSOR_SIGNALS):
            reason = f"the defaults stop at {limit:,} signals; choose with --signals"
            self.skipped[reason].append(source)
        else:
            self.selectors += selectors
            self._total += count

    def _offers(self, sources: Sequence[Source]) -> dict[Source, list[str]]:
        """The signals of each topic that can be a default."""
        offers = {}
        for source in sources:
            try:
                if holds_bulk(source):
                    raise NextingError("images, clouds, maps and other bulk data are not decoded")
                if source.count < 2:
                    raise NextingError("only one message")
                signals = expand(Selector.parse(source.name), source.messages)
                offers[source] = [signal.name for signal in signals]
            except NextingError as error:
                reason = "no numbers" if isinstance(error, NoNumbers) else str(error)
                self.skipped[reason].append(source)
        return offers


def _levels(source: Source, names: Sequence[str]) -> dict[str, int]:
    """How many different values each signal was seen to take."""
    extractor = RowExtractor(names)
    messages = (*source.messages, *source.glimpses())
    columns = np.array([extractor.read(source.name, m) for m in messages], np.float64).T
    return {n: len(np.unique(c[np.isfinite(c)])) for n, c in zip(names, columns, strict=True)}
