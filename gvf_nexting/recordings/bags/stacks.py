"""Decodes many messages at once, as one message that holds an array in place of each number.

Messages of one type whose strings and sequences have the same lengths have every field at the
same offset. Laid end to end, each field is then a strided view of the bytes. This spares
the Python work per message that would otherwise be most of the reading time. The definitions come
from rosbags, which also decodes whatever does not stack.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype

from gvf_nexting.recordings.bags.definitions import Decoder
from gvf_nexting.recordings.bags.documents import DocumentDecoder
from gvf_nexting.stream.signals.messages import KEY_FIELDS, Message

_SMALLEST_STACK = 24  # below this, rosbags is faster
_LITTLE_ENDIAN_CDR = 0x0100
_NUMPY_NAMES = {"bool": "uint8", "char": "uint8"}


class _Mixed(Exception):
    """The messages differ in layout. Those with the same label agree so far."""

    def __init__(self, labels: NDArray[Any]) -> None:
        self.labels = labels


def decode_all(
    decoder: Decoder | DocumentDecoder, data: Sequence[bytes]
) -> Iterator[tuple[NDArray[np.intp] | int, Message | None]]:
    """Stacks and single messages, each with its positions in `data`. None is a damaged one."""
    groups = _split(np.arange(len(data)), np.fromiter(map(len, data), np.intp, len(data)))
    while groups:
        group = groups.pop()
        if len(group) >= _SMALLEST_STACK and isinstance(decoder, Decoder):
            members = data if len(group) == len(data) else [data[i] for i in group.tolist()]
            try:
                stack = _Cursor(decoder, members).read()
            except _Mixed as mixed:
                groups += _split(group, mixed.labels)
                continue
            except ValueError:
                pass  # rosbags knows more encodings, and has the last word on what is damaged
            else:
                yield group, stack
                continue
        for position in group.tolist():
            yield position, decoder.decode(data[position])


def _split(positions: NDArray[np.intp], labels: NDArray[Any]) -> list[NDArray[np.intp]]:
    """Groups of equal label, such that the one with the first message is popped first."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    groups = np.split(positions[order], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    return sorted(groups, key=lambda group: -group[0])


class _Cursor:
    def __init__(self, decoder: Decoder, data: Sequence[bytes]) -> None:
        self._decoder = decoder
        self._bytes = b"".join(data)
        self._count, self._size = len(data), len(data[0])
        self._offset = 0

    def read(self) -> Message:
        is_cdr = self._decoder.is_cdr
        if is_cdr and self._common(self._view("<u2", 2)[0]) != _LITTLE_ENDIAN_CDR:
            raise ValueError("another encoding")
        stack = self._message(self._decoder.type)
        if self._size - self._offset > 3 * is_cdr and not self._decoder.allows_slack:
            raise ValueError("bytes left over")
        stack.__stack__ = True
        return stack

    def _message(self, name: str) -> Message:
        message = SimpleNamespace(__msgtype__=name)
        for field, description in self._decoder.store.get_msgdef(name).fields:
            if field != "structure_needs_at_least_one_member" or self._decoder.is_cdr:
                setattr(message, field, self._value(description, field in KEY_FIELDS))
        return message

    def _value(self, description: Any, is_key: bool) -> Any:
        kind, detail = description
        if kind == Nodetype.NAME:
            return self._message(detail)
        if kind == Nodetype.BASE:
            return self._string(is_key) if detail[0] == "string" else self._numbers(detail[0], 1)[0]
        element, length = detail
        if kind == Nodetype.SEQUENCE:
            length = self._length()
        if element[0] == Nodetype.BASE and element[1][0] != "string":
            return self._numbers(element[1][0], length)
        return [self._value(element, is_key) for _ in range(length)]

    def _string(self, is_key: bool) -> str:
        """Only text that identifies an element is read, and must be the same in all messages."""
        length = self._length()
        if not (is_key and length):
            self._offset += length
            return ""
        return bytes(self._common(self._view(f"S{length}", 1)[0])).decode()

    def _length(self) -> int:
        length = int(self._common(self._numbers("uint32", 1)[0]))
        if length > self._size:
            raise ValueError("too long")
        return length

    def _numbers(self, name: str, length: int) -> NDArray[Any]:
        dtype = np.dtype(_NUMPY_NAMES.get(name, name)).newbyteorder("<")
        if self._decoder.is_cdr and length:  # aligned from the end of the four-byte prefix
            self._offset += (4 - self._offset) % dtype.itemsize
        return self._view(dtype, length)

    def _view(self, dtype: Any, length: int) -> NDArray[Any]:
        start, itemsize = self._offset, np.dtype(dtype).itemsize
        self._offset += length * itemsize
        if self._offset > self._size:
            raise ValueError("too short")
        if not length:
            return np.empty((0, self._count), dtype)
        return np.ndarray((length, self._count), dtype, self._bytes, start, (itemsize, self._size))

    @staticmethod
    def _common(values: NDArray[Any]) -> Any:
        if (values != values[0]).any():
            raise _Mixed(values)
        return values[0]
