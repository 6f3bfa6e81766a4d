"""Reads signals out of messages, with everything that can be decided once decided once.

A "message" may also be a stack of them that holds an array wherever one holds a number, with the
messages along the last axis. Each reading is then an array too. That is how replay runs this code
without a Python call per message.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream.signals.derived import Derivation, derivation_of
from gvf_nexting.stream.signals.messages import (
    Message,
    is_array,
    keys_of,
    position_of,
    type_of,
    usable_keys,
)
from gvf_nexting.stream.signals.selectors import FieldPath, Selector, columns_by_topic, is_key

FieldExtractor = Callable[[Message], Sequence[Any]]


class _Element(NamedTuple):
    """A step into an array: the dotted way to its owner, its field, and a name or an index."""

    owner: str
    field: str
    key: str | int


class _Group(NamedTuple):
    """Signals that one extractor reads together."""

    route: tuple[_Element, ...]
    owner: str = ""
    array: str = ""
    derivation: Derivation | None = None
    is_byte: bool = False


class TopicExtractor:
    """The extractors for one topic's signals, each made from the first message that carries it."""

    def __init__(self, columns: Mapping[int, Selector]) -> None:
        self._waiting = dict(columns)
        self._groups: dict[_Group, dict[int, Any]] = defaultdict(dict)
        self._extractors: list[tuple[list[int], FieldExtractor]] = []

    def read(self, message: Message) -> list[tuple[list[int], Sequence[Any]]]:
        """Pairs of columns and their readings. What the message lacks is NaN or left out."""
        if self._waiting:
            self._bind(message)
        readings = []
        for columns, extract in self._extractors:
            try:  # noqa: SIM105 (suppress costs more than an extractor)
                readings.append((columns, extract(message)))
            except LookupError:
                pass
        return readings

    def _bind(self, message: Message) -> None:
        waiting = len(self._waiting)
        for column, selector in list(self._waiting.items()):
            try:
                group, member = _locate(selector.path, message)
            except LookupError:
                continue
            except (AttributeError, TypeError):
                raise NextingError(
                    f"{selector} is not a number in a {type_of(message)}; has the topic's type "
                    "changed?"
                ) from None
            self._groups[group][column] = member
            del self._waiting[column]
        if len(self._waiting) < waiting:
            self._extractors = [
                (list(members), _extractor(group, list(members.values())))
                for group, members in self._groups.items()
            ]


class RowExtractor:
    """Lays out one message's readings as a row of these columns, with NaN in the others."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.topics = {t: TopicExtractor(found) for t, found in columns_by_topic(columns).items()}
        self._blank = [math.nan] * len(columns)

    def read(self, topic: str, message: Message) -> list[float]:
        row = self._blank.copy()
        for columns, readings in self.topics[topic].read(message) if topic in self.topics else ():
            for column, reading in zip(columns, readings):  # noqa: B905 (the keyword is slow)
                row[column] = reading
        return row


def _locate(path: FieldPath, message: Message) -> tuple[_Group, Any]:
    """A signal's group, and what picks it out there: a field, a key or an output's position."""
    route: tuple[_Element, ...] = ()
    fields: list[str] = []
    owner, value = None, message
    for depth, step in enumerate(path):
        if derivation := derivation_of(value, path[depth:]):
            group = _Group(route, ".".join(fields), derivation=derivation)
            return group, derivation.outputs.index(path[depth:])
        if is_key(step):
            keys = usable_keys(owner, value)
            position = position_of(step[1:-1], keys, len(value))
            if position is None:
                raise LookupError(step)
            # An index stays with the joint that it first meant, wherever that moves to.
            key = keys[position] if keys else position
            route += (_Element(".".join(fields[:-1]), fields[-1], key),)
            owner, value, fields = value, value[position], []
        else:
            owner, value = value, getattr(value, step)
            fields.append(step)
    if type_of(value) or isinstance(value, str) or (is_array(value) and not _is_stack(message)):
        raise TypeError(path)
    is_byte = isinstance(value, bytes)
    if fields:
        return _Group(route, is_byte=is_byte), ".".join(fields)
    return _Group(route[:-1], route[-1].owner, route[-1].field, is_byte=is_byte), route[-1].key


def _is_stack(message: Message) -> bool:
    return hasattr(message, "__stack__")


def _extractor(group: _Group, members: list[Any]) -> FieldExtractor:
    if group.derivation:
        read = _derived(group.owner, group.derivation, members)
    elif group.array:
        read = _elements(group.owner, group.array, members)
    else:
        read = _fields(members)
    for step in reversed(group.route):
        read = _inside(step, read)
    if group.is_byte:
        return lambda message: [ord(v) if isinstance(v, bytes) else v for v in read(message)]
    return read


def _getter(dotted: str) -> Callable[[Message], Any]:
    return attrgetter(dotted) if dotted else lambda message: message


def _fields(dotted: Sequence[str]) -> FieldExtractor:
    get = attrgetter(*dotted)
    return get if len(dotted) > 1 else lambda message: (get(message),)


def _inside(step: _Element, read: FieldExtractor) -> FieldExtractor:
    get_owner = _getter(step.owner)

    def extract(message: Message) -> Sequence[Any]:
        owner = get_owner(message)
        elements = getattr(owner, step.field)
        if isinstance(step.key, str):
            elements = dict(zip(keys_of(owner, elements), elements, strict=False))
        return read(elements[step.key])

    return extract


def _elements(dotted_owner: str, field: str, keys: list[str | int]) -> FieldExtractor:
    get_owner = _getter(dotted_owner)
    by_name = any(isinstance(key, str) for key in keys)

    def extract(message: Message) -> Sequence[Any]:
        owner = get_owner(message)
        elements = getattr(owner, field)
        length = len(elements)
        names = keys_of(owner, elements) if by_name else ()
        if names == keys:
            return elements  # type: ignore[no-any-return]
        named = dict(zip(names, elements, strict=False))
        return [
            elements[key]
            if isinstance(key, int) and -length <= key < length
            else named.get(key, math.nan)  # type: ignore[arg-type]
            for key in keys
        ]

    return extract


def _derived(owner: str, derivation: Derivation, outputs: list[int]) -> FieldExtractor:
    get_sources = _fields([f"{owner}.{source}".lstrip(".") for source in derivation.sources])
    compute = derivation.compute
    wants_all = outputs == list(range(len(derivation.outputs)))

    def extract(message: Message) -> Sequence[Any]:
        sources = get_sources(message)
        values: Any
        if not isinstance(sources[0], np.ndarray):
            values = compute(*sources)
        elif derivation.compute_stack:
            values = derivation.compute_stack(*sources)
        else:
            columns = (source.T if source.ndim > 1 else source.tolist() for source in sources)
            values = list(zip(*map(compute, *columns), strict=True))
        return values if wants_all else [values[output] for output in outputs]

    return extract
