"""`gvf-nexting play`: publishes a bag's sensor topics, where `ros2 bag` is not installed."""

import argparse
import math

from gvf_nexting.cli.progress import progress_bar
from gvf_nexting.cli.reading import add_reading_arguments, print_notes
from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.ros.executables import import_ros_module


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", help="a ROS 1 or ROS 2 bag")
    add(
        "--topics",
        nargs="+",
        default=[],
        metavar="TOPIC",
        help="publish exactly these, even commands, goals or TF (default: sensors only)",
    )
    add("--speed", type=float, default=1.0, help="a multiple of real time (default: 1)")
    add("--loop", action="store_true", help="start again at the end")
    add("--clock", action="store_true", help="publish the recording's time on /clock")
    add("--wait", action="store_true", help="start only once something subscribes")
    add_reading_arguments(parser, tables=False)


def run(args: argparse.Namespace) -> None:
    from gvf_nexting.recordings.bags.playlist import Playlist
    from gvf_nexting.recordings.opening import open_bag

    if not 0 < args.speed < math.inf:
        raise NextingError(f"--speed must be a positive number, not {args.speed:g}")
    with open_bag(args.recording, ReadOptions(tuple(args.msg))) as bag:
        playlist = Playlist(bag, args.topics)
        open_player = import_ros_module("player").open_player
        with open_player(playlist, args.speed, args.clock) as player:
            print_notes([*bag.notes, *playlist.notes, f"Publishing {', '.join(player.topics)}."])
            player.wait_for_subscribers(forever=args.wait)
            with progress_bar("Playing") as show:
                player.play(show)
                while args.loop:
                    player.play(show)
            player.flush()
