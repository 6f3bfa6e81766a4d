"""Made-up runs that call every kernel of the nodes, and the processes that compile them."""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gvf_nexting.common.startup import lean_process

NEXTING = ("forecaster", "dense questions", "tiles questions", "stream", "what-if")
OTHERS = ("planner", "simulator")


def rehearse(name: str) -> None:
    if name in OTHERS:
        return _planner() if name == "planner" else _simulator()
    from gvf_nexting.stream import rehearsal

    *features, part = name.replace("-", "_").split()
    getattr(rehearsal, part)(*features)


class Compilers:
    """Child processes, one to a core. They can be killed, and take the compiler's memory along."""

    def __init__(self) -> None:
        self._children: list[subprocess.Popen[bytes]] = []
        self._spawning = threading.Lock()
        self._is_abandoned = False

    def run(self, rehearsals: Sequence[str]) -> None:
        """Fill the cache. A child's error is not shown, as it comes again in this process."""
        from gvf_nexting.common.jit import CORES

        with ThreadPoolExecutor(CORES) as pool, contextlib.ExitStack() as cleanup:
            cleanup.callback(self.abandon)  # after Ctrl-C
            list(pool.map(self._compile, rehearsals))

    def abandon(self) -> None:
        """End the children, and start no others."""
        with self._spawning:
            self._is_abandoned = True
        for child in self._children:
            child.kill()
        for child in self._children:
            child.wait()

    def _compile(self, rehearsal: str) -> None:
        # It must import this very copy of the package, whatever the working folder holds.
        script = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import main; main()"
        with self._spawning:
            if self._is_abandoned:
                return
            child = subprocess.Popen(
                [sys.executable, "-c", script, rehearsal],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            self._children.append(child)
        child.wait()


def main() -> None:
    with lean_process():
        rehearse(sys.argv[1])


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
