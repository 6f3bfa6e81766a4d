"""Which of a bag's signals to forecast: those asked for, or the defaults."""

from collections import defaultdict
from collections.abc import Sequence

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.bags.definitions import Undecodable
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.recordings.recording import NothingToForecast
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.signals.expansion import NoNumbers, Signal, choose, expand
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.signals.topics import is_bulk, is_command, is_plumbing, is_sensor
from gvf_nexting.stream.timing import fastest

# A default topic is added only while the signals stay within these totals.
_MAX_SENSOR_SIGNALS = 1000
_MAX_OTHER_SIGNALS = 128
_MAX_DEFAULT_MESSAGE = 1 << 16  # bytes, for a type that is not a standard sensor


def select(
    sources: Sequence[Source], signals: Sequence[str], inputs: Sequence[str], trigger: str | None
) -> Selection:
    given = [signal for text in inputs for signal in expand_text(sources, text)]
    notes: list[str] = []
    if not signals:
        taken = {Selector.parse(signal.name).topic for signal in given}
        signals, notes = _default_topics([s for s in sources if s.name not in taken])
    columns = choose((signal for text in signals for signal in expand_text(sources, text)), given)
    forecast, extra = _sources_of(sources, columns.signals), _sources_of(sources, columns.inputs)
    pacer = find_source(sources, trigger) if trigger else _fastest(forecast)
    types = {source.name: source.type for source in (*forecast, *extra, pacer)}
    commands = tuple(s.name for s in sources if _could_be_input(s) and s.name not in types)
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
    is_transform = source.type.lower().endswith("/tfmessage")
    if _is_bulk(source) or (is_plumbing(source.name, source.type) and not is_transform):
        return []
    try:
        return [signal.name for signal in expand(Selector.parse(source.name), source.messages)]
    except NextingError:
        return []


def _could_be_input(source: Source) -> bool:
    return source.count > 1 and is_command(source.name, source.type) and bool(signals_of(source))


def _is_bulk(source: Source) -> bool:
    is_large = max(map(len, source.examples), default=0) > _MAX_DEFAULT_MESSAGE
    return is_bulk(source.type) or (is_large and not is_sensor(source.name, source.type))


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
        return expand(selector.on(source.name), source.messages)
    except Undecodable as error:
        raise Undecodable(f"cannot decode {source.name}: {error}") from None


def _default_topics(sources: Sequence[Source]) -> tuple[list[str], list[str]]:
    """Standard sensors, then other numbers, and commands only if there is nothing else."""
    topics: list[str] = []
    skipped: dict[str, list[str]] = defaultdict(list)
    total = 0
    present = [s for s in sources if s.count and not is_plumbing(s.name, s.type)]
    present.sort(key=lambda s: (not is_sensor(s.name, s.type), is_command(s.name, s.type), s.name))
    has_measurements = False
    for source in present:
        is_order = is_command(source.name, source.type)
        try:
            if is_order and has_measurements:
                raise NextingError("commands are not forecast, but can help as --inputs")
            total += _count_signals(source, total)
        except NextingError as reason:
            skipped[str(reason)].append(source.name)
            continue
        topics.append(source.name)
        has_measurements |= not is_order
    notes = [f"Skipped {listed(names)}: {reason}." for reason, names in skipped.items()]
    if not topics:
        found = listed(f"{source.name} ({source.type})" for source in sources if source.count)
        raise NothingToForecast(
            "\n".join([f"the recording holds no numbers to forecast; it has {found}", *notes])
        )
    return list(dict.fromkeys(topics)), notes


def _count_signals(source: Source, total: int) -> int:
    """How many signals a default topic adds. The error says why it is no default."""
    if _is_bulk(source):
        raise NextingError("images, clouds, maps and other bulk data are not decoded")
    if source.count < 2:
        raise NextingError("only one message")
    limit = _MAX_SENSOR_SIGNALS if is_sensor(source.name, source.type) else _MAX_OTHER_SIGNALS
    try:
        count = len(expand(Selector.parse(source.name), source.messages))
    except NoNumbers:
        raise NextingError("no numbers") from None
    if total + count > (limit if total else _MAX_SENSOR_SIGNALS):
        raise NextingError(f"the defaults stop at {limit:,} signals; choose with --signals")
    return count
