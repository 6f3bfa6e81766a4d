"""`gvf-nexting demo`: the three nodes on a simulated robot."""

import argparse
import itertools
from pathlib import Path

from gvf_nexting.cli.writable import require_writable
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.executables import import_ros_module


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trips", type=int, default=7, metavar="N", help="trips across the rooms (default: 7)"
    )
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="FILE.png",
        help="where to draw the routes (default: a new gvf-nexting-demo.png in this folder)",
    )


def run(args: argparse.Namespace) -> None:
    if args.trips < 1:
        raise NextingError(f"--trips is {args.trips}; it must be at least 1")
    picture = args.picture or _unused_name()
    require_writable("--picture", picture)
    demo = import_ros_module("demo.run")

    from gvf_nexting.cli.demo_view import View
    from gvf_nexting.common import storage
    from gvf_nexting.sim.demo_picture import draw_trips
    from gvf_nexting.sim.demo_world import SHUT_TRIP

    with View(args.trips, demo.REAL_TIME_FACTOR) as view:
        record = demo.run_demo(args.trips, view.show)
    shown = {"First route": record.trips[0]}
    if args.trips >= SHUT_TRIP:
        shown["Door shut"] = record.trips[SHUT_TRIP - 1]
    if same_way := [t for t in record.trips[2::2] if t is not shown.get("Door shut")]:
        shown["Learned route"] = same_way[-1]
    view.summarise(record, shown)
    with storage.replacing(picture) as draft, draft.open("wb") as file:
        draw_trips(shown, file)
    print(f"The routes are drawn in {picture}")


def _unused_name() -> Path:
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (Path(f"gvf-nexting-demo{suffix}.png").absolute() for suffix in suffixes)
    return next(path for path in paths if not path.exists())
