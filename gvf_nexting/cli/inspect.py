"""`gvf-nexting inspect`: a recording's topics, and the signals that they offer."""

import argparse
import json
from typing import Any

from gvf_nexting.cli.reading import add_reading_arguments, open_from_arguments, print_notes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", help="a bag, a ULog or a table, or the folder that holds it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gvf_nexting.recordings.recording import NothingToForecast

    with open_from_arguments(args.recording, args) as recording:
        try:
            selection = recording.select()
            signals, notes = selection.columns.signals, [*recording.notes, *selection.notes]
        except NothingToForecast as error:
            signals, notes = (), list(dict.fromkeys([*recording.notes, *str(error).splitlines()]))
        contents = {
            "topics": [
                {**topic._asdict(), "signals": recording.signals_of(topic)}
                for topic in recording.topics
            ],
            "signals": signals,
            "partial": recording.partial,
            "notes": notes,
        }
    if args.json:
        print(json.dumps(contents, indent=2))
    else:
        _print_tables(contents)
        print_notes(notes)


def _print_tables(contents: dict[str, Any]) -> None:
    from rich.table import Column, Table

    from gvf_nexting.cli.console import plain_console

    console = plain_console()
    texts = (Column(title, overflow="fold") for title in ("topic", "type"))
    figures = (Column(title, justify="right") for title in ("messages", "Hz", "signals"))
    table = Table(*texts, *figures, box=None, pad_edge=False)
    for topic in contents["topics"]:
        rate = f"{topic['rate']:,.1f}" if topic["rate"] else "-"
        count = len(topic["signals"]) or "-"
        table.add_row(topic["name"], topic["type"], f"{topic['messages']:,}", rate, str(count))
    console.print(table)
    defaults = dict.fromkeys(contents["signals"])
    others = [s for topic in contents["topics"] for s in topic["signals"] if s not in defaults]
    for title, names in ("Forecast by default", defaults), ("Also available", others):
        if names:
            console.print(f"\n{title}:", *names, sep="\n  ", soft_wrap=True)
