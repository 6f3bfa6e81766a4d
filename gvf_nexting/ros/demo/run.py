"""Runs the three nodes as processes where no real robot hears them, and watches them."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import rclpy
import yaml
from rclpy.signals import SignalHandlerOptions

from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.demo.operator import NAMESPACE, Operator
from gvf_nexting.ros.isolation import private_domain
from gvf_nexting.ros.runtime import fastest_executor
from gvf_nexting.sim.demo_record import HORIZONS, SIGNALS, Record
from gvf_nexting.sim.demo_world import DEMO_PEOPLE

REAL_TIME_FACTOR = 3.0
PARAMETERS: dict[str, dict[str, object]] = {
    "sim": {"real_time_factor": REAL_TIME_FACTOR, "people": DEMO_PEOPLE},
    "nexting": {
        "signals": list(SIGNALS),
        "inputs": ["cmd_vel.linear.x", "cmd_vel.angular.z"],
        "trigger": "odom",
        "horizons": list(HORIZONS),
    },
    "planner": {"max_speed": 0.4},
}
PATIENCE = 300.0  # seconds for the start, or for one trip, on a slow and busy computer


def run_demo(trips: int, show: Callable[[Record], None]) -> Record:
    """Make the trips, passing the record so far to `show` several times a second."""
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gvf-nexting-")))
        environment = cleanup.enter_context(private_domain())
        # Logs and saved files go in the temporary folder, not among the user's own.
        environment |= {"ROS_HOME": str(folder), "ROS_LOG_DIR": str(folder)}
        os.environ.clear()
        os.environ.update(environment)
        # Only noted here: rclpy garbles a KeyboardInterrupt that is raised inside it.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda caught, _: signals.append(caught))
            cleanup.callback(signal.signal, number, before)
        nodes = {name: cleanup.enter_context(_node(name, folder)) for name in PARAMETERS}
        for process in nodes.values():
            cleanup.callback(process.terminate)  # all at once, before waiting for any

        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(rclpy.try_shutdown)
        operator = Operator()
        cleanup.callback(operator.destroy_node)
        executor = fastest_executor()
        cleanup.callback(executor.shutdown)
        executor.add_node(operator)

        def wait_for(condition: Callable[[], bool], what: str) -> None:
            deadline = time.monotonic() + PATIENCE
            while not condition():
                if signals:
                    raise KeyboardInterrupt
                _check_running(nodes, folder)
                if time.monotonic() > deadline:
                    raise NextingError(
                        f"{what} took over {PATIENCE:g} s ({operator.record.status})"
                    )
                show(operator.record)
                due = time.monotonic() + 0.2
                while time.monotonic() < due:
                    executor.spin_once(timeout_sec=0.05)

        wait_for(operator.ready, "starting the nodes")
        for _ in range(trips):
            operator.start_trip()
            wait_for(operator.arrived, "a trip")
        show(operator.record)
        return operator.record


@contextlib.contextmanager
def _node(name: str, folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    parameters = folder / f"{name}.yaml"
    values = {"use_sim_time": True, **PARAMETERS[name]}
    parameters.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
    arguments = ["--ros-args", "-r", f"__ns:={NAMESPACE}", "--params-file", str(parameters)]
    with (folder / f"{name}.out").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "gvf_nexting.ros.demo.process", name, *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    with process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=3)  # one that is still compiling would take longer
            process.kill()


def _check_running(nodes: dict[str, "subprocess.Popen[bytes]"], folder: Path) -> None:
    for name, process in nodes.items():
        if process.poll() is not None:
            log = (folder / f"{name}.out").read_text(errors="replace")[-2000:]
            raise NextingError(f"the {name} node ended with status {process.returncode}:\n{log}")
