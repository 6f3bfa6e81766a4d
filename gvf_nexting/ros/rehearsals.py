"""Made-up runs that call every kernel of a node. Run as a module, it compiles the named ones."""

import functools
import sys
from collections.abc import Callable

from gvf_nexting.common.startup import lean_process


def _model(what_if: bool = False, features: str | None = None) -> None:
    from gvf_nexting.stream.rehearsal import rehearse

    rehearse(what_if, features)


def _planner() -> None:
    from gvf_nexting.planning.driving.navigator import Navigator

    Navigator().warm_up()


def _simulator() -> None:
    from gvf_nexting.planning.driving.geometry import Pose
    from gvf_nexting.sim.demo_world import demo_world
    from gvf_nexting.sim.robot import Robot
    from gvf_nexting.sim.settings import SimSettings

    robot = Robot(demo_world(), Pose(*SimSettings().start))
    robot.step(0.1, 0.1, 0.025)
    robot.scan()


REHEARSALS: dict[str, Callable[[], None]] = {
    "forecasts": _model,
    "what-if": functools.partial(_model, what_if=True),
    "dense questions": functools.partial(_model, what_if=True, features="dense"),
    "tiles questions": functools.partial(_model, what_if=True, features="tiles"),
    "planner": _planner,
    "simulator": _simulator,
}

if __name__ == "__main__":
    with lean_process():
        REHEARSALS[sys.argv[1]]()
