"""Serialised messages to messages. rclpy's own conversion takes longer than a forecast does, so
rosbags reads the types that have no sequence in them, such as Imu, Odometry and Wrench."""

import struct
from collections.abc import Callable
from typing import Any

from rclpy.serialization import deserialize_message
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from gvf_nexting.stream.signals.messages import Message, type_of

UNREADABLE = (RuntimeError, ValueError, struct.error, SerdeError)

_LITTLE_ENDIAN_CDR = b"\x00\x01"  # rclpy reads the rest, XCDR2 among them
_BASE_TYPES = {"double": "float64", "float": "float32"} | {
    name: name for name in ("string", "int8", "uint8", "int16", "uint16", "int32", "uint32")
}


def decoder(message_class: Any) -> Callable[[bytes], Message]:
    """It raises one of UNREADABLE for bad bytes."""
    store = Typestore()
    try:
        definition = store.get_msgdef(_register(message_class(), store))
    except KeyError:
        return lambda data: deserialize_message(data, message_class)
    read = definition.deserialize_cdr_le  # unlike deserialize_cdr, it allows bytes after the end

    def decode(data: bytes) -> Message:
        if data.startswith(_LITTLE_ENDIAN_CDR):
            return read(data[4:], 0, definition.cls, store)[0]
        return deserialize_message(data, message_class)

    return decode


def _register(blank: Message, store: Typestore) -> str:
    """Tell the store of a message's type. KeyError means that it is not one of the plain ones."""
    name = type_of(blank).replace("/", "/msg/")
    fields: list[Any] = []
    for field, kind in blank.get_fields_and_field_types().items():
        value, (base, _, length) = getattr(blank, field), kind.partition("[")
        node: Any
        if type_of(value):
            node = Nodetype.NAME, _register(value, store)
        else:
            node = Nodetype.BASE, (_BASE_TYPES[base], 0)
        fields.append((field, (Nodetype.ARRAY, (node, len(value))) if length else node))
    if not fields:
        raise KeyError(name)  # an empty message has a hidden byte
    store.register({name: ([], fields)})
    return name
