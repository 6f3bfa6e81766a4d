"""The `gvf-nexting` command: picks a subcommand, and turns errors into messages."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gvf_nexting import __version__
from gvf_nexting.common.errors import NextingError

COMMANDS = {
    "demo": "watch a simulated robot forecast its sensors and learn its way around",
    "inspect": "list a recording's topics and signals",
    "init": "print a parameter file for the robot in a recording",
    "evaluate": "replay recordings and report how good the forecasts are",
    "play": "publish a recording's sensor topics",
    "plan": "plan a route on a map",
    "compile": "compile the nodes' kernels ahead of time, as for a robot's image",
    "reproduce": "run the experiments of the papers",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="gvf-nexting", description="A sense of what comes next, for any robot."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # the other commands' imports would only slow this one
            module = import_module(f"gvf_nexting.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a recording's names may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except NextingError as error:
        print(f"gvf-nexting: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
