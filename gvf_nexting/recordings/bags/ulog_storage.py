"""PX4's ULog files, through pyulog. A record without its padding is a message in ROS 1's form."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from pyulog import ULog

from gvf_nexting.common.phrases import counted
from gvf_nexting.recordings.bags.storage import Block, Channel, Damaged, Record, Storage

_BLOCK_SPAN = 4 * 10**9  # ns
_ROS_TYPES = {"float": "float32", "double": "float64"}


class UlogStorage(Storage):
    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        records: list[Record] = []
        for channel in block.channels.intersection(topics):
            rows = self._rows[channel][self._parts[channel][block.offset]]
            stamps = (rows["timestamp"] * 1000).tolist()
            data = rows.view(f"V{rows.itemsize}").tolist()
            records += zip([topics[channel]] * len(rows), stamps, data, strict=True)
        return records

    def _survey(self) -> None:
        try:
            # pyulog prints its warnings, and raises whatever its parser stumbles on.
            with self.path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):
                log = ULog(file)
        except Exception as error:
            raise Damaged(str(error)) from None
        self.is_whole = not log.file_corruption
        if log.dropouts:
            self.notes.append(f"The logger fell behind {counted(len(log.dropouts), 'time')}.")
        self._rows: list[Any] = []
        self._parts: list[dict[int, slice]] = []
        for channel, topic in enumerate(log.data_list):
            name = f"{topic.name}_{topic.multi_id}" if topic.multi_id else topic.name
            definition = _definition(topic.name, log.message_formats)
            self.channels[channel] = Channel(name, _type(topic.name), "ros1", definition, False)
            kept = [f.field_name for f in topic.field_data if _is_kept(f.field_name, f.type_str)]
            rows = np.empty(len(topic.data["timestamp"]), [(f, topic.data[f].dtype) for f in kept])
            for field in kept:
                rows[field] = topic.data[field]
            self._add_topic(rows[rows["timestamp"] > 0])  # 0 is a topic that never set its time
            topic.data = None
        for span in sorted({span for parts in self._parts for span in parts}):
            parts = {c: own[span] for c, own in enumerate(self._parts) if span in own}
            times = np.concatenate([self._rows[c]["timestamp"][p] for c, p in parts.items()])
            counts = {channel: part.stop - part.start for channel, part in parts.items()}
            self._add_block(span, 0, counts, [int(times.min()) * 1000, int(times.max()) * 1000])

    def _add_topic(self, rows: Any) -> None:
        rows = rows[np.argsort(rows["timestamp"], kind="stable")]  # one boot has no rewinds
        found = np.unique(rows["timestamp"] // (_BLOCK_SPAN // 1000), True, return_counts=True)
        spans = zip(*(array.tolist() for array in found), strict=True)
        self._rows.append(rows)
        self._parts.append({span: slice(first, first + count) for span, first, count in spans})


def _is_kept(field: str, kind: str) -> bool:
    return "_padding" not in field and kind != "char"


def _type(name: str) -> str:
    return "px4_msgs/" + "".join(map(str.capitalize, name.split("_")))


def _definition(name: str, formats: Mapping[str, Any]) -> str:
    """The text of a .msg file, followed by those of the types in it."""
    lines, nested = [], {}
    for kind, length, field in formats[name].fields:
        if kind in formats:
            nested[kind] = f"{'=' * 80}\nMSG: {_type(kind)}\n{_definition(kind, formats)}"
        if _is_kept(field, kind):
            ros = _type(kind) if kind in formats else _ROS_TYPES.get(kind, kind.removesuffix("_t"))
            lines.append(f"{ros}[{length}] {field}\n" if length else f"{ros} {field}\n")
    return "".join([*lines, *nested.values()])
