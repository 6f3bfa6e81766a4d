"""Files of what the node would have published: a CSV table, or an MCAP of its own topics."""

import contextlib
import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gvf_nexting.common import storage
from gvf_nexting.common.arrays import Floats
from gvf_nexting.evaluation.spool import Stretch
from gvf_nexting.stream.model import Model, Results
from gvf_nexting.stream.outputs import Output, outputs_of

Write = Callable[[Stretch, Results], None]

_JOINT_STATE = "sensor_msgs/msg/JointState"
_LIBRARY = "gvf_nexting"


@contextlib.contextmanager
def writing_predictions(path: Path, model: Model) -> Iterator[Write]:
    """Yield a function that takes each stretch. The file appears only once it is whole."""
    writing = _writing_mcap if path.suffix.lower() == ".mcap" else _writing_csv
    outputs = outputs_of(model.settings, model.forecaster.signals)
    with storage.replacing(path) as draft, writing(draft, outputs) as write:
        yield lambda stretch, results: write(
            stretch.stamps.tolist(), [_table(results, output) for output in outputs]
        )


def holds_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"time,forecast/") or _LIBRARY.encode() in start


def _table(results: Results, output: Output) -> Floats:
    """(steps, labels)."""
    field = getattr(results, output.field)
    if isinstance(output.key, str):
        return np.reshape(field[output.key], (-1, 1))
    table: Floats = field if output.key is None else field[:, output.key]
    return table


@contextlib.contextmanager
def _writing_csv(
    path: Path, topics: list[Output]
) -> Iterator[Callable[[list[int], list[Floats]], None]]:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        # A recording's names never start a cell, so no spreadsheet takes one for a formula.
        table.writerow(["time", *(f"{t.name}:{label}" for t in topics for label in t.labels)])

        def write(stamps: list[int], tables: list[Floats]) -> None:
            values = np.hstack(tables)
            cells = values.astype(object)
            cells[np.isnan(values)] = None
            table.writerows(
                [f"{stamp / 1e9:.6f}", *row] for stamp, row in zip(stamps, cells, strict=True)
            )

        yield write


@contextlib.contextmanager
def _writing_mcap(
    path: Path, topics: list[Output]
) -> Iterator[Callable[[list[int], list[Floats]], None]]:
    from mcap.writer import Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    joint_state, header, time = (
        store.types[name]
        for name in (_JOINT_STATE, "std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    )
    with path.open("wb") as file:
        bag = Writer(file)
        bag.start(profile="ros2", library=_LIBRARY)
        definition = store.generate_msgdef(_JOINT_STATE, ros_version=2)[0]
        schema = bag.register_schema(_JOINT_STATE, "ros2msg", definition.encode())
        channels = [bag.register_channel(f"/nexting/{t.name}", "cdr", schema) for t in topics]
        nothing = np.empty(0)

        def write(stamps: list[int], tables: list[Floats]) -> None:
            tables = [np.ascontiguousarray(table) for table in tables]
            for step, stamp in enumerate(stamps):
                for channel, topic, table in zip(channels, topics, tables, strict=True):
                    target = header(time(*divmod(stamp + topic.ahead, 10**9)), "")
                    message = joint_state(target, topic.labels, table[step], nothing, nothing)
                    data = bytes(store.serialize_cdr(message, _JOINT_STATE))
                    bag.add_message(channel, log_time=stamp, data=data, publish_time=stamp)

        yield write
        bag.finish()  # type: ignore[no-untyped-call]
