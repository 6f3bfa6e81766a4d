"""Serialised messages to messages. rclpy's own conversion takes longer than a forecast does, so
plain types with no sequence in them (Imu, Odometry, Wrench) are unpacked here instead."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message

from gvf_nexting.stream.signals.messages import Message, type_of

UNREADABLE = (RuntimeError, ValueError, struct.error)

_LITTLE_ENDIAN_CDR = b"\x00\x01"
_ORIGIN = 4  # of CDR's alignment: the end of the encapsulation header
_NUMBERS = {"double": "d", "float": "f", "int32": "i", "uint32": "I", "uint8": "B"}
_LENGTH = struct.Struct("<I")

_Read = Callable[[bytes, int], tuple[Any, int]]  # from an offset, to a value and the next offset


class _NotPlain(Exception):
    pass


def decoder(message_class: Any) -> Callable[[bytes], Message]:
    """Its messages are for reading only. It raises one of UNREADABLE for bad bytes."""
    try:
        read = _message_reader(message_class())
    except _NotPlain:
        read = None

    def decode(data: bytes) -> Message:
        if read and data.startswith(_LITTLE_ENDIAN_CDR):
            return read(data, _ORIGIN)[0]
        return deserialize_message(data, message_class)

    return decode


def _message_reader(blank: Message) -> _Read:
    cls, kinds = type(blank), blank.get_fields_and_field_types()
    if not kinds:
        raise _NotPlain  # an empty message has a hidden byte
    fields = [(f"_{name}", _reader(kind, getattr(blank, name))) for name, kind in kinds.items()]

    def read(data: bytes, offset: int) -> tuple[Message, int]:
        message = object.__new__(cls)  # its constructor would build and check every field
        for slot, read_field in fields:
            value, offset = read_field(data, offset)
            setattr(message, slot, value)
        return message, offset

    return read


def _reader(kind: str, blank: Any) -> _Read:
    if type_of(blank):
        return _message_reader(blank)
    if kind == "string":
        return _read_string
    code = _NUMBERS.get(kind.partition("[")[0])
    if code is None:
        raise _NotPlain
    number = struct.Struct(f"<{code}")
    size, unpack, dtype = number.size, number.unpack_from, np.dtype(number.format)

    def read_number(data: bytes, offset: int) -> tuple[Any, int]:
        offset += (_ORIGIN - offset) % size
        return unpack(data, offset)[0], offset + size

    def read_array(data: bytes, offset: int) -> tuple[Any, int]:
        offset += (_ORIGIN - offset) % size
        return np.frombuffer(data, dtype, len(blank), offset), offset + size * len(blank)

    return read_array if "[" in kind else read_number


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    start = offset + -offset % _LENGTH.size + _LENGTH.size
    end = start + _LENGTH.unpack_from(data, start - _LENGTH.size)[0]
    return data[start : end - 1].decode(), end
