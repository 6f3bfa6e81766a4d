"""`gvf-nexting init`: a parameter file for the robot in a recording."""

import argparse
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gvf_nexting.cli.reading import add_reading_arguments, open_from_arguments, print_notes

if TYPE_CHECKING:
    from gvf_nexting.recordings.recording import Recording
    from gvf_nexting.stream.replay import RowStream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", metavar="RECORDING", help="a bag, a ULog or a table")
    parser.add_argument("--rate", type=float, metavar="HZ", help="steps per second")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gvf_nexting.stream.replay import RowStream

    with open_from_arguments(args.recording, args) as recording:
        stream = RowStream(recording, rate=args.rate)
        print_notes(recording.notes)
        print("# For `ros2 launch gvf_nexting nexting.launch.py params_file:=FILE`")
        print("# and `gvf-nexting evaluate RECORDING --config FILE`.")
        print("# The package's config/nexting.yaml explains every parameter.")
        print("/**/nexting:\n  ros__parameters:")
        for line in _parameters(recording, stream):
            print(f"    {line}".rstrip())


def _parameters(recording: "Recording", stream: "RowStream") -> Iterator[str]:
    from gvf_nexting.evaluation.preparation import scorable_horizons

    about = {
        topic.name: f"  # {topic.type} at {topic.rate:.3g} Hz"
        for topic in recording.topics
        if topic.rate and recording.is_bag
    }
    yield f"# What to forecast: {len(stream.signals)} signals, which `gvf-nexting inspect` lists."
    yield "# An entry is a topic, a part of one or one field; for a CSV log, a column."
    yield "signals:"
    yield from (f"  - {_quoted(name)}{about.get(name, '')}" for name in stream.selectors)
    if stream.commands:
        yield ""
        yield "# Commands, which help the forecasts without being forecast."
        yield "inputs:"
        yield from (f"  - {_quoted(name)}{about.get(name, '')}" for name in stream.commands)
    yield ""
    yield "# Steps per second, in Hz. By default, the rate of the fastest of the signals."
    yield f"rate: {stream.rate!r}"
    if stream.pacer and recording.is_bag:
        yield ""
        yield "# Uncomment to step on each message of this topic, for the lowest latency."
        yield f"# trigger: {_quoted(stream.pacer)}"
    yield ""
    yield "# Seconds to forecast ahead. Each has its own topic, such as ~/forecast/h500ms."
    yield f"horizons: {list(scorable_horizons(stream.rate))}"
    yield ""
    yield "# Uncomment to keep what is learned. `gvf-nexting evaluate --save` writes the same file."
    yield '# checkpoint: "~/.ros/nexting.npz"'


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)  # JSON's strings are YAML's too
