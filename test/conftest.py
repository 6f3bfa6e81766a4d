"""Fixtures for shared data and for real ROS processes."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from gvf_nexting.ros.isolation import private_domain

# As in the package's own processes, whose results the tests compare with theirs to the last bit.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared_data():
    """Real recordings and maps, which are kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


class Process(subprocess.Popen):
    """One of the package's executables, with both its outputs in a file."""

    def __init__(self, command, environment, log):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                command, env=environment, cwd=log.parent, stdout=file, stderr=subprocess.STDOUT
            )

    @property
    def output(self):
        return self.log.read_text()

    def stop(self, number=signal.SIGINT):
        self.send_signal(number)
        return self.wait(timeout=60)


class Ros:
    """A private domain, with a node of the test's own (`node`) to probe other processes."""

    def __init__(self, environment, folder, node, executor):
        self.environment, self.folder = environment, folder
        self.node, self.executor = node, executor
        self.processes = []

    def start(self, executable, *arguments, environment=None, **parameters):
        """Start an executable. Keywords become ROS parameters."""
        command = [str(Path(sys.executable).with_name(executable)), *map(str, arguments)]
        for name, value in parameters.items():
            command += ["--ros-args", "-p", f"{name}:={value}", "--"]
        log = self.folder / f"{executable}-{len(self.processes)}.log"
        self.processes.append(Process(command, self.environment | (environment or {}), log))
        return self.processes[-1]

    def listen(self, message_type, topic, qos=1000):
        """A list that fills with the topic's messages while the test waits or spins."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def wait_for(self, condition, timeout=120, meanwhile=lambda: None):
        """Spin until `condition()` holds, and return it. `meanwhile` runs every 20 ms."""
        deadline, due = time.monotonic() + timeout, 0.0
        while not (result := condition()):
            if (now := time.monotonic()) > deadline:
                logs = "\n".join(f"{p.log.name}:\n{p.output}" for p in self.processes)
                pytest.fail(f"timed out\n{logs}")
            if now >= due:
                meanwhile()
                due = now + 0.02
            self.executor.spin_once(timeout_sec=0.005)
        return result

    def spin(self, seconds, meanwhile=lambda: None):
        end = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > end, seconds + 60, meanwhile)

    def call(self, service_type, name, request=None):
        client = self.node.create_client(service_type, name)
        self.wait_for(client.service_is_ready)
        future = client.call_async(request or service_type.Request())
        self.wait_for(future.done)
        return future.result()


@pytest.fixture
def ros(tmp_path):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    with private_domain() as environment, contextlib.ExitStack() as cleanup:
        environment["ROS_HOME"] = str(tmp_path / "ros")  # logs and saved files
        cleanup.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        context = rclpy.Context()
        context.init(args=[], domain_id=int(environment["ROS_DOMAIN_ID"]))
        cleanup.callback(context.try_shutdown)
        node = rclpy.create_node("probe", context=context)
        cleanup.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        cleanup.callback(executor.shutdown)
        executor.add_node(node)
        session = Ros(environment, tmp_path, node, executor)
        yield session
        for process in session.processes:
            process.terminate()  # a clean exit frees Fast DDS's shared memory
        for process in session.processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
            process.kill()
            process.wait()
