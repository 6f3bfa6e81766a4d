"""Finds the definition that a topic's messages were written with."""

import functools
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.bags.storage import Channel
from gvf_nexting.stream.signals.messages import Message

# Bags hold their own definitions from Iron on, so Humble is the best first guess.
_DISTRIBUTIONS = (Stores.ROS2_HUMBLE, Stores.LATEST, Stores.ROS2_FOXY, Stores.ROS2_DASHING)
_IDL_HEADING = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)
_LITTLE_ENDIAN_CDR = b"\0\1"
_EXTENDED_CDR = re.compile(rb"\x00[\x02\x03\x06-\x0b\x10-\x15]")
_WIDE_STRING = re.compile(r"(?m)^[^#/\n]*\bwstring\b")


class Undecodable(NextingError):
    """The message says why."""


class Decoder(NamedTuple):
    store: Typestore
    type: str
    is_cdr: bool
    allows_slack: bool = False  # spare bytes after the last field

    def decode(self, data: bytes) -> Message | None:
        """The message, or None if the data does not fit the definition."""
        try:
            if self.allows_slack and data.startswith(_LITTLE_ENDIAN_CDR):
                # This is what deserialize_cdr calls, before it refuses the slack.
                definition: Any = self.store.get_msgdef(self.type)
                return definition.deserialize_cdr_le(data[4:], 0, definition.cls, self.store)[0]
            deserialize = self.store.deserialize_cdr if self.is_cdr else self.store.deserialize_ros1
            return deserialize(data, self.type)
        except (SerdeError, AssertionError, ValueError, struct.error):
            return None

    def fits(self, samples: Sequence[bytes]) -> bool:
        return 2 * sum(self.decode(data) is None for data in samples) <= len(samples)


class Definitions:
    """Those that the user gave, then the bag's own, then the standard ones."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._files: list[Path] = []
        for path in paths:
            found = sorted(path.rglob("*.msg")) if path.is_dir() else [path]
            if not found or not found[0].is_file() or found[0].suffix != ".msg":
                raise NextingError(f"--msg {path} is neither a .msg file nor a folder with some")
            self._files += [file.absolute() for file in found]

    def decoder(self, channel: Channel, samples: Sequence[bytes]) -> Decoder:
        """The first candidate that fits most samples exactly, or else with slack at their end."""
        if channel.encoding not in ("cdr", "ros1"):
            raise Undecodable(
                f'its encoding is "{channel.encoding}", and only those of ROS and JSON are read; '
                "export it as CSV from Foxglove or PlotJuggler"
            )
        is_cdr = channel.encoding == "cdr"
        if is_cdr and samples and all(_EXTENDED_CDR.match(data) for data in samples):
            raise Undecodable(
                "its messages are in XCDR2 or another extended form of CDR, which is not read; "
                "record it with the middleware's default, plain CDR"
            )
        problem, loose_fits = "", []
        for distribution in _DISTRIBUTIONS if is_cdr else (Stores.ROS1_NOETIC,):
            for embedded in dict.fromkeys((channel.definition, "")):
                own = _parse_embedded(embedded, channel.type)
                try:
                    types = self._gather(channel.type, own, distribution)
                except KeyError as unknown:
                    problem = problem or f"the bag holds no usable definition of {unknown.args[0]}"
                    continue
                exact = Decoder(_store(types, is_cdr), channel.type, is_cdr)
                # Elsewhere, spare bytes more likely mean that the definition is the wrong one.
                allows_slack = types.items() <= own.items() or _serialises_with_slack(types)
                decoder = exact._replace(allows_slack=is_cdr and allows_slack)
                if exact.fits(samples):
                    return decoder
                if decoder.fits(samples):
                    loose_fits.append(decoder)
                problem = f"its messages do not fit the definition of {channel.type}"
        if loose_fits:
            return loose_fits[0]
        if _WIDE_STRING.search(channel.definition):
            raise Undecodable(f"{channel.type} has a wstring field, which is not read")
        raise Undecodable(
            f"{problem}; pass the .msg files, or the folder of their package, with --msg"
        )

    def _gather(self, name: str, own: Typesdict, distribution: Stores) -> Typesdict:
        """The type and all that it contains. KeyError names one that is unknown."""
        types: Typesdict = {}
        needed = [name]
        while needed:
            if (current := needed.pop()) not in types:
                types[current] = (
                    self._from_file(current, in_its_package=True)
                    or own.get(current)
                    or standard_types(distribution).fielddefs.get(current)
                    or self._from_file(current, in_its_package=False)
                )
                if types[current] is None:
                    raise KeyError(current)
                needed += _contained(types[current][1])
        return types

    def _from_file(self, name: str, in_its_package: bool) -> Any:
        package, stem = name.partition("/")[0], name.rpartition("/")[2]
        for file in self._files:
            if file.stem == stem and (not in_its_package or package in file.parts[-3:-1]):
                try:
                    text = file.read_text("utf-8-sig", errors="replace")
                    return get_types_from_msg(text, name)[name]
                except (TypesysError, OSError):
                    raise NextingError(f"{file} is not a readable .msg definition") from None
        return None


standard_types = functools.cache(get_typestore)


@functools.lru_cache(maxsize=256)
def _parse_embedded(text: str, name: str) -> Typesdict:
    """The types that a bag's definition describes: none if it is absent or broken."""
    try:
        if re.search(r"^\s*module \w+\s*\{", text, re.MULTILINE):
            parts = filter(str.strip, _IDL_HEADING.split(text))
            return {key: value for part in parts for key, value in get_types_from_idl(part).items()}
        # Comments are most of the text, and the parser is slow.
        bare = re.sub(r"(?m)^\s*#.*\n", "", text.replace("\r\n", "\n"))
        return get_types_from_msg(bare, name) if text else {}
    except TypesysError:
        return {}


def _store(types: Typesdict, is_cdr: bool) -> Typestore:
    """rosbags would make constants look like fields, and read `byte` as signed, as in ROS 1."""
    store = get_typestore(Stores.EMPTY)
    for_ros = _with_unsigned_bytes if is_cdr else list
    store.register({name: ([], for_ros(fields)) for name, (_, fields) in types.items()})
    return store


def _serialises_with_slack(types: Typesdict) -> bool:
    """Fast DDS keeps room to align each sequence of 64-bit numbers, even an empty one."""
    fields: list[Any] = [kind for _, fields in types.values() for _, kind in fields]
    elements = [detail[0][1] for kind, detail in fields if kind == Nodetype.SEQUENCE]
    return any(element[0].endswith("64") for element in elements)


def _with_unsigned_bytes(node: Any) -> Any:
    if node in (("byte", 0), ("octet", 0)):
        return "uint8", 0
    return type(node)(map(_with_unsigned_bytes, node)) if isinstance(node, (list, tuple)) else node


def _contained(fields: Any) -> Iterator[str]:
    for _, (kind, detail) in fields:
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            kind, detail = detail[0]
        if kind == Nodetype.NAME:
            yield detail
