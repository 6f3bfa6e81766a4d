"""Finds the definition that a topic's messages were written with."""

import functools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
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


class Undecodable(NextingError):
    """The message says why."""


class Decoder(NamedTuple):
    store: Typestore
    type: str
    is_cdr: bool

    def decode(self, data: bytes) -> Message | None:
        """The message, or None if the data does not fit the definition."""
        deserialize = self.store.deserialize_cdr if self.is_cdr else self.store.deserialize_ros1
        try:
            return deserialize(data, self.type)
        except (SerdeError, AssertionError, ValueError, struct.error):  # older rosbags leaks these
            return None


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
        """The first candidate that decodes most of the samples."""
        if channel.encoding not in ("cdr", "ros1"):
            raise Undecodable(f'its encoding is "{channel.encoding}", not that of ROS 1 or ROS 2')
        is_cdr = channel.encoding == "cdr"
        problem = ""
        for distribution in _DISTRIBUTIONS if is_cdr else (Stores.ROS1_NOETIC,):
            for embedded in dict.fromkeys((channel.definition, "")):
                try:
                    store = self._store(channel.type, embedded, distribution)
                except KeyError as unknown:
                    problem = problem or f"the bag holds no usable definition of {unknown.args[0]}"
                    continue
                decoder = Decoder(store, channel.type, is_cdr)
                if 2 * sum(decoder.decode(data) is None for data in samples) <= len(samples):
                    return decoder
                problem = f"its messages do not fit the definition of {channel.type}"
        raise Undecodable(
            f"{problem}; pass the .msg files, or the folder of their package, with --msg"
        )

    def _store(self, name: str, embedded: str, distribution: Stores) -> Typestore:
        """A store with the type and all that it contains. KeyError names one that is unknown."""
        own = _parse_embedded(embedded, name)
        sources: list[Callable[[str], Any]] = [
            functools.partial(self._from_file, in_its_package=True),
            own.get,
            lambda needed: _standard(distribution).fielddefs.get(needed),
            functools.partial(self._from_file, in_its_package=False),
        ]
        types: Typesdict = {}
        needed = [name]
        while needed:
            if (current := needed.pop()) not in types:
                definition = next(filter(None, (source(current) for source in sources)), None)
                if definition is None:
                    raise KeyError(current)
                types[current] = definition
                needed += _contained(definition[1])
        # rosbags reads `byte` as signed, which it is only in ROS 1.
        fixed = types if distribution == Stores.ROS1_NOETIC else _with_unsigned_bytes(types)
        if not own and not self._files and fixed == types:
            return _standard(distribution)
        store = get_typestore(Stores.EMPTY)
        store.register(fixed)
        return store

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


_standard = functools.cache(get_typestore)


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


def _with_unsigned_bytes(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: _with_unsigned_bytes(definition) for name, definition in node.items()}
    if node in (("byte", 0), ("octet", 0)):
        return "uint8", 0
    return type(node)(map(_with_unsigned_bytes, node)) if isinstance(node, (list, tuple)) else node


def _contained(fields: Any) -> Iterator[str]:
    for _, (kind, detail) in fields:
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            kind, detail = detail[0]
        if kind == Nodetype.NAME:
            yield detail
