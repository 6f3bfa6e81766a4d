"""`gvf-nexting reproduce`: the papers' experiments, as tables and figures."""

import argparse
from pathlib import Path

from gvf_nexting.cli.reading import add_reading_arguments, open_from_arguments
from gvf_nexting.cli.writable import require_writable
from gvf_nexting.common.errors import NextingError

EXPERIMENTS = {
    "basis": "sections 5.1 and 5.2 of the value function basis paper, and its Figure 1",
    "wvf": "the world value functions poster, with learning curves",
    "critterbot": "tile-coded nexting on the sensors in LOG",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = "; ".join(f"{name}: {summary}" for name, summary in EXPERIMENTS.items())
    add = parser.add_argument
    add("experiment", nargs="?", choices=EXPERIMENTS, help=f"{choices} (default: basis and wvf)")
    add("log", nargs="?", type=Path, metavar="LOG", help="the Critterbot's log, or any recording")
    add("--signal", help="the sensor in LOG to plot (default: Light3, or else the first)")
    add(
        "--output",
        type=Path,
        default=Path("figures"),
        metavar="FOLDER",
        help="where the figures go (default: %(default)s)",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.experiment == "critterbot" and not args.log:
        raise NextingError("critterbot needs a log: gvf-nexting reproduce critterbot LOG")
    if args.experiment != "critterbot" and (args.log or args.signal):
        raise NextingError("only critterbot reads a log: gvf-nexting reproduce critterbot LOG")
    require_writable("--output", args.output, is_folder=True)
    args.output = args.output.expanduser()
    args.output.mkdir(parents=True, exist_ok=True)

    if args.experiment in (None, "basis"):
        from gvf_nexting.papers import basis_paper

        print(basis_paper.reproduce(args.output), end="\n\n", flush=True)
    if args.experiment in (None, "wvf"):
        from gvf_nexting.papers import poster

        print(poster.reproduce(args.output))
    if args.experiment == "critterbot":
        from gvf_nexting.papers import critterbot

        with open_from_arguments(args.log, args) as recording:
            print(critterbot.reproduce(args.output, recording, args.signal))
