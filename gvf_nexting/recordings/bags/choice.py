"""Resolves selectors against a bag's topics."""

import contextlib
from collections.abc import Sequence

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.bags.defaults import default_selectors, holds_bulk
from gvf_nexting.recordings.bags.definitions import Undecodable
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.signals.commands import default_inputs, drives
from gvf_nexting.stream.signals.expansion import NoNumbers, Signal, choose, expand
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.signals.topics import is_plumbing, is_transform
from gvf_nexting.stream.timing import fastest


def select(
    sources: Sequence[Source], signals: Sequence[str], inputs: Sequence[str], trigger: str | None
) -> Selection:
    given = [signal for text in inputs for signal in expand_text(sources, text)]
    notes: list[str] = []
    if not signals:
        taken = {Selector.parse(signal.name).topic for signal in given}
        signals, notes = default_selectors([s for s in sources if s.name not in taken])
    columns = choose((signal for text in signals for signal in expand_text(sources, text)), given)
    forecast, extra = _sources_of(sources, columns.signals), _sources_of(sources, columns.inputs)
    pacer = find_source(sources, trigger) if trigger else _fastest(forecast)
    types = {source.name: source.type for source in (*forecast, *extra, pacer)}
    orders = [s for s in sources if s.count > 1 and drives(s.name, s.type) and s not in forecast]
    commands = tuple(default_inputs({source.name: len(signals_of(source)) for source in orders}))
    pace = pacer.measure(any_pace=True) if trigger and pacer.has_header else pacer.pace
    return Selection(tuple(signals), columns, pace, types, commands, tuple(notes))


def find_source(sources: Sequence[Source], name: str) -> Source:
    """The topic of that name. A relative name may lie in any namespace, if only in one."""
    matches = [source for source in sources if source.name == "/" + name.lstrip("/")]
    matches = matches or [source for source in sources if source.name.endswith(f"/{name}")]
    names = list(dict.fromkeys(source.name for source in matches))
    if len(names) > 1:
        raise NextingError(f"{name} could be any of {listed(names)}; write it in full")
    if not matches:
        choices = listed(sorted(source.name for source in sources if source.count), 50)
        raise NextingError(f'the recording has no topic "{name}"; it has {choices}')
    source = max(matches, key=lambda source: source.count)
    if not source.count:
        raise NextingError(f"{source.name} has no messages in this recording")
    return source


def signals_of(source: Source) -> list[str]:
    if holds_bulk(source) or (
        is_plumbing(source.name, source.type) and not is_transform(source.type)
    ):
        return []
    try:
        return [signal.name for signal in expand(Selector.parse(source.name), source.messages)]
    except NextingError:
        return []


def _sources_of(sources: Sequence[Source], names: Sequence[str]) -> list[Source]:
    topics = dict.fromkeys(Selector.parse(name).topic for name in names)
    return [find_source(sources, topic) for topic in topics]


def _fastest(sources: Sequence[Source]) -> Source:
    # A few messages in quick succession do not make a fast topic.
    most = max(source.count for source in sources)
    return find_source(
        sources, fastest({s.name: s.pace.rate for s in sources if s.count >= most / 20})
    )


def expand_text(sources: Sequence[Source], text: str) -> list[Signal]:
    selector = Selector.parse(text)
    source = find_source(sources, selector.topic)
    try:
        with contextlib.suppress(NoNumbers):
            return expand(selector.on(source.name), source.messages)
        source.search_everywhere()
        return expand(selector.on(source.name), source.messages)
    except Undecodable as error:
        raise Undecodable(f"cannot decode {source.name}: {error}") from None
