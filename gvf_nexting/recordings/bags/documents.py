"""Messages that describe themselves, as JSON does, in the shape of ROS messages."""

import functools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from rosbags.typesys import Stores

from gvf_nexting.recordings.bags.definitions import Undecodable, standard_types
from gvf_nexting.stream.signals.messages import Message

_PACKAGES = ("geometry_msgs/", "nav_msgs/", "sensor_msgs/", "std_msgs/", "tf2_msgs/", "turtlesim/")
_BOOKKEEPING = ("header", "seq", "stamp", "time", "ts")
_MAX_SHAPES = 10_000


class DocumentDecoder:
    """Gives every message all the fields that any sample has, with NaN in those that it lacks."""

    def __init__(self, samples: Iterable[bytes]) -> None:
        shapes: dict[bytes, bytes] = {}
        for data in samples:
            if len(shapes) < _MAX_SHAPES:  # samples that differ only in digits teach nothing
                shapes.setdefault(data.translate(None, b"0123456789-."), data)
        documents = [document for document in map(_parse, shapes.values()) if document is not None]
        if not documents:
            raise Undecodable("its messages are not valid JSON")
        self._shape = _Shape(documents)

    def decode(self, data: bytes) -> Message | None:
        document = _parse(data)
        return None if document is None else self._shape.fill(document)


class _Shape:
    """What a place in the documents holds: fields, items, a number, or else text."""

    def __init__(self, values: list[Any]) -> None:
        fields = defaultdict(list)
        for value in values:
            for key, part in value.items() if isinstance(value, dict) else ():
                fields[key].append(part)
        self._type = type_with_fields(fields)
        self._fields: dict[str, tuple[str, _Shape]] = {}
        for key, parts in fields.items():
            name = field_name(key)
            while name in self._fields:
                name += "_"
            if key not in _BOOKKEEPING:
                self._fields[name] = key, _Shape(parts)
        lists = [value for value in values if isinstance(value, list)]
        self._items = _Shape(list(_flat(lists))) if lists else None
        self._is_number = any(isinstance(value, (int, float)) for value in values)

    def fill(self, value: Any) -> Any:
        if self._fields:
            given = value if isinstance(value, dict) else {}
            parts = {name: part.fill(given.get(key)) for name, (key, part) in self._fields.items()}
            return SimpleNamespace(__msgtype__=self._type, **parts)
        if self._items:
            return list(map(self._items.fill, _flat(value))) if isinstance(value, list) else []
        if not self._is_number:
            return value if isinstance(value, str) else ""
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            return math.nan


def field_name(text: str) -> str:
    """The nearest name that a selector can hold."""
    name = re.sub(r"\W+", "_", text).strip("_")
    return name if re.match("[A-Za-z]", name) else f"field_{name}"


def type_with_fields(names: Iterable[str]) -> str:
    """The standard type that alone has these fields, so that a quaternion or a scan is known."""
    types = _types_by_fields().get(frozenset(names), ())
    return next(iter(types)) if len(types) == 1 else "message"


@functools.cache
def _types_by_fields() -> dict[frozenset[str], set[str]]:
    types = defaultdict(set)
    for distribution in Stores.ROS2_HUMBLE, Stores.LATEST:
        for name, (_, fields) in standard_types(distribution).fielddefs.items():
            if name.startswith(_PACKAGES) and "MultiEcho" not in name:  # a scan's rare twin
                types[frozenset(field for field, _ in fields)].add(name)
    return types


def _parse(data: bytes) -> dict[str, Any] | None:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else {"data": document}


def _flat(items: list[Any]) -> Iterator[Any]:
    for item in items:
        yield from _flat(item) if isinstance(item, list) else [item]
