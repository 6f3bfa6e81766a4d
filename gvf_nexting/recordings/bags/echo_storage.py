"""What `ros2 topic echo` or `rostopic echo` printed, as a bag of one topic of JSON messages."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted
from gvf_nexting.recordings.bags.documents import field_name, type_with_fields
from gvf_nexting.recordings.bags.storage import Block, Channel, Record, Storage
from gvf_nexting.recordings.options import ReadOptions, row_period
from gvf_nexting.recordings.text import open_text

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BLOCK_MESSAGES = 256
# Any other line is a prompt, a warning, or word of a lost message.
_YAML_LINE = re.compile(r"(?!WARNING:|\s*total count)( |- |-$|\{|\w+:(\s|$)|[-+\w.]+$)")
_TRUTH = {"true": 1, "false": 0}
_CUT = "..."  # the last item of an array that was too long to print


class EchoStorage(Storage):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._options = options
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (YAML is too slow to parse twice)
        self._other_lines, self._is_cut = 0, False
        try:
            super().__init__(path)
        except BaseException:
            self.close()
            raise

    def read(self, block: Block, topics: Mapping[int, int]) -> list[Record]:
        self._spool.seek(block.offset)
        lines = (line.partition(b" ") for line in self._spool.read(block.length).splitlines())
        return [(topics[0], int(stamp), data) for stamp, _, data in lines]

    def close(self) -> None:
        self._spool.close()

    def _survey(self) -> None:
        messages = self._timed()
        while block := list(islice(messages, _BLOCK_MESSAGES)):
            if not self.channels:
                topic, kind = field_name(self.path.stem), type_with_fields(block[0][1])
                self.channels[0] = Channel(topic, kind, "json", "", False)
            text = "".join(f"{stamp} {json.dumps(message)}\n" for stamp, message in block)
            offset, length = self._spool.tell(), self._spool.write(text.encode())
            self._add_block(offset, length, {0: len(block)}, [stamp for stamp, _ in block])
        if self._is_cut:
            self.notes.append("Long arrays lack their ends; echo with --full-length to keep them.")
        if self._other_lines:
            self.notes.append(f"Skipped {counted(self._other_lines, 'line')} of other text.")

    def _timed(self) -> Iterator[tuple[int, dict[str, Any]]]:
        rate, is_stamped = self._options.row_rate, False
        for index, message in enumerate(self._messages()):
            stamp = _stamp(message)
            is_stamped |= bool(stamp)
            if rate is None and not is_stamped and (stamp is None or index):
                rate = self._fallback_rate()
            if rate is not None:
                yield round(index * row_period(rate)), message
            elif stamp is None:
                self.is_whole = False
            else:
                yield stamp, message

    def _fallback_rate(self) -> float:
        if self._options.fallback_rate is None:
            raise NextingError(
                f"the messages in {self.path} have no stamps; give the messages per second with "
                "--row-rate, or record a bag"
            )
        return self._options.fallback_rate

    def _messages(self) -> Iterator[dict[str, Any]]:
        lines: list[str] = []
        with open_text(self.path) as file:
            for line in filter(
                None, (raw.replace("\xa0", " ").expandtabs(2).rstrip() for raw in file)
            ):
                if line == "---":
                    yield from self._parse("\n".join(lines))
                    lines = []
                elif _YAML_LINE.match(line):
                    lines.append(line)
                else:
                    self._other_lines += 1
        self.is_whole &= not lines  # the last message may end in the middle of a number

    def _parse(self, text: str) -> Iterator[dict[str, Any]]:
        try:
            if node := yaml.compose(text, _LOADER):
                value = self._value(node)
                yield value if isinstance(value, dict) else {"data": value}
        except (yaml.YAMLError, TypeError, RecursionError):
            self.is_whole = False

    def _value(self, node: Any) -> Any:
        """Not yaml.load, to which ROS 1's nan and 1e-05 are text."""
        if isinstance(node, yaml.MappingNode):
            fields = {key.value: self._value(part) for key, part in node.value}
            if len(fields) < len(node.value):
                raise yaml.YAMLError("two messages have run together")
            # --no-arr leaves a description in an array's place.
            return {k: v for k, v in fields.items() if not (isinstance(v, str) and v[:1] == "<")}
        if isinstance(node, yaml.SequenceNode):
            is_cut = bool(node.value) and node.value[-1].value == _CUT
            self._is_cut |= is_cut
            return [self._value(item) for item in node.value[: -1 if is_cut else None]]
        if node.style:  # quoted
            return node.value
        try:
            return float(node.value.replace(".inf", "inf").replace(".nan", "nan"))
        except ValueError:
            return _TRUTH.get(node.value.lower(), node.value)


def _stamp(value: Any) -> int | None:
    """The message's header's, or PX4's timestamp, or else that of its first element, as in TF."""
    match value:
        case {"stamp": {"sec": float(whole), "nanosec": float(part)}} | {
            "stamp": {"secs": float(whole), "nsecs": float(part)}
        }:
            return int(whole) * 10**9 + int(part) if abs(whole) + abs(part) < 6e9 else None
        case {"timestamp": float(microseconds)}:
            return int(microseconds) * 1000 if abs(microseconds) < 4e15 else None
        case {"header": part} | {"transforms": [part, *_]}:
            return _stamp(part)
    return None
