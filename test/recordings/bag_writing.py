"""Small real bags, written by rosbags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gvf_nexting.recordings.opening import open_recording
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.stream.replay import RowStream

START = 1_700_000_000 * 10**9
ROS1_CHUNK_BYTES = 4096
WHEEL = "float64 speed\nbyte mode\nstring label\nint16[] ticks\ngeometry_msgs/Quaternion tilt"


def store_with_wheel(distribution):
    store = get_typestore(distribution)
    store.register(get_types_from_msg(WHEEL, "acme/msg/Wheel"))
    base = "uint8 IDLE=0\nuint8 Run=1\nfloat32 speed\nuint8 mode"
    store.register(get_types_from_msg(base, "acme/msg/Base"))
    flags = "\n".join(f"bool flag_{i}" for i in range(70))
    store.register(get_types_from_msg(flags, "acme/msg/Flags"))
    store.register(get_types_from_msg("uint64 timestamp\nfloat32[4] q", "acme/msg/Motion"))
    store.register(get_types_from_msg("uint64 timestamp\nfloat32 z", "px4_msgs/msg/Gyro"))
    transforms = "geometry_msgs/TransformStamped[] transforms"
    store.register(get_types_from_msg(transforms, "tf2_msgs/msg/TFMessage"))
    return store


ROS1, ROS2 = store_with_wheel(Stores.ROS1_NOETIC), store_with_wheel(Stores.ROS2_HUMBLE)


def message(type_name, store=ROS2, /, **fields):
    """A message with zeros wherever `fields`, in which dicts stand for messages, has nothing."""

    def value(description, given):
        kind, detail = description
        if kind == Nodetype.NAME:
            return message(detail, store, **(given or {}))
        if kind == Nodetype.BASE:
            return given if given is not None else "" if detail[0] == "string" else 0
        element, length = detail
        if element[0] == Nodetype.NAME or element[1][0] == "string":
            return [value(element, item) for item in given or []]
        blank = [0] * length if kind == Nodetype.ARRAY else []
        return np.array(blank if given is None else given, element[1][0])

    return store.types[type_name](
        *(value(kind, fields.get(name)) for name, kind in store.fielddefs[type_name][1])
    )


def write_bag(path, entries, kind="mcap", compression=None):
    """`entries` are (topic, type, seconds, fields or bytes). Returns the path to open."""
    if kind == "ros1":
        path = path.with_suffix(".bag")
        store, writer = ROS1, rosbag1.Writer(path)
        writer.chunk_threshold = ROS1_CHUNK_BYTES
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        store, writer = ROS2, rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    connections = {}
    with writer:
        for topic, name, seconds, data in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            if isinstance(data, dict):
                data = serialize(message(name, store, **data), name)
            writer.write(connections[topic], START + round(seconds * 1e9), data)
    return path


def floats(topic, times, values=None):
    values = range(len(times)) if values is None else values
    return [
        (topic, "std_msgs/msg/Float64", time, {"data": float(value)})
        for time, value in zip(times, values, strict=True)
    ]


def replay(path, *arguments, options=None, **keywords):
    """The stream, with all its chunks, stamps and rows as attributes."""
    with open_recording(path, ReadOptions(**options or {})) as recording:
        stream = RowStream(recording, *arguments, **keywords)
        stream.chunks = list(stream)
    stream.recording, stream.text = recording, "\n".join(stream.notes)
    stream.stamps = np.concatenate([chunk.stamps for chunk in stream.chunks])
    stream.rows = np.concatenate([chunk.rows for chunk in stream.chunks])
    return stream
