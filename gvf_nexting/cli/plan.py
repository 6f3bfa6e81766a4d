"""`gvf-nexting plan`: a route on a map, with its length, its time and a picture."""

import argparse
import json
from pathlib import Path

from gvf_nexting.common.errors import NextingError

ROBOT_OPTIONS = {
    "robot_radius": ("M", "the robot's radius in metres (default 0.2)"),
    "clearance": ("M", "extra metres to keep from obstacles where that is cheap (default 0.3)"),
    "speed": ("M/S", "the robot's speed (default 0.22)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("map", type=Path, help="a map_server YAML file, or a Moving AI .map")
    parser.add_argument(
        "--start", nargs=2, type=float, metavar=("X", "Y"), required=True, help="in metres"
    )
    parser.add_argument(
        "--goal",
        nargs=2,
        type=float,
        metavar=("X", "Y"),
        required=True,
        action="append",
        help="in metres; give several to go to the best one",
    )
    parser.add_argument(
        "--rewards", nargs="+", type=float, metavar="S", help="what each goal is worth, in seconds"
    )
    for name, (unit, meaning) in ROBOT_OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar=unit, help=meaning)
    parser.add_argument("--allow-unknown", action="store_true", help="plan through unknown space")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with the route")
    parser.add_argument(
        "--picture", type=Path, metavar="FILE.png", help="draw the route and the travel times"
    )


def run(args: argparse.Namespace) -> None:
    from gvf_nexting.planning.planner import Planner

    if args.rewards and len(args.rewards) != len(args.goal):
        raise NextingError(f"--rewards needs one number for each --goal, {len(args.goal)} in all")
    given = {name: value for name in ROBOT_OPTIONS if (value := getattr(args, name)) is not None}
    planner = Planner.from_map(args.map, allow_unknown=args.allow_unknown, **given)
    several = len(args.goal) > 1
    goal = args.goal[planner.best_goal(args.start, args.goal, args.rewards or 0) if several else 0]
    plan = planner.plan(args.start, goal)
    if args.picture:
        from gvf_nexting.planning.picture import draw_plan

        draw_plan(planner, plan, args.picture, args.goal)
    if args.json:
        result = {"start": args.start, "goal": goal, "length": plan.length, "eta": plan.eta}
        print(json.dumps(result | {"points": plan.points.round(4).tolist()}))
    else:
        print(f"goal    ({goal[0]:g}, {goal[1]:g})")
        print(f"length  {plan.length:.2f} m")
        print(f"time    {plan.eta:.1f} s at {planner.speed:g} m/s")
