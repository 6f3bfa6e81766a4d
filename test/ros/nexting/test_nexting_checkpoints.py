"""Checkpoints on a real node and real files, with a state that is one number."""

import contextlib
import resource
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import rclpy
from std_srvs.srv import Trigger

from gvf_nexting import NextingError
from gvf_nexting.common import storage
from gvf_nexting.ros.checkpoints import Checkpoints


def writer(number):
    state = {"number": number, "bulk": np.zeros(10_000)}
    return lambda path: storage.save(path, "test", 1, state)


def read(path):
    return storage.load(path, "test", 1)["number"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved" / "model.npz"


@pytest.fixture
def opened(ros, path):
    @contextlib.contextmanager
    def open_checkpoints(snapshot, period=1000.0):
        node = rclpy.create_node("saver", context=ros.node.context)
        ros.executor.add_node(node)
        try:
            with contextlib.closing(Checkpoints(node, str(path), period, snapshot)) as checkpoints:
                yield checkpoints
        finally:
            node.destroy_node()

    return open_checkpoints


def test_a_slow_disk_holds_up_the_reply_but_not_the_node(ros, opened, path):
    disk, ticks = threading.Event(), []

    def write_slowly(path):
        disk.wait()
        writer(1)(path)

    def tick():
        ticks.append(path.exists())
        if len(ticks) == 20:
            disk.set()

    def snapshot():
        ros.node.create_timer(0.001, tick)
        return write_slowly

    with opened(snapshot):
        assert ros.call(Trigger, "/saver/save").success
        assert read(path) == 1
    assert not any(ticks[:20])


def test_a_full_disk_is_reported_and_costs_nothing(ros, opened, path):
    number = 1
    with opened(lambda: writer(number), period=0.02) as checkpoints:
        ros.wait_for(path.exists)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))  # writes fail half way
        try:
            number = 2
            reply = ros.call(Trigger, "/saver/save")
            assert (reply.success, read(path)) == (False, 1)
            assert "cannot write" in reply.message
            assert checkpoints.problem
            assert path.stat().st_nlink == 1  # or damage would take `.previous` too
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        ros.wait_for(lambda: read(path) == 2 and not checkpoints.problem)


def test_a_kill_during_a_save_costs_nothing(opened, path):
    writer(1)(path)
    script = f"""if True:
        import os
        from gvf_nexting.common import storage
        with storage.replacing({str(path)!r}) as draft:
            draft.write_bytes(b"half")
            os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert list(path.parent.glob(".*.part"))
    with opened(lambda: None) as checkpoints:
        assert checkpoints.load(read) == 1
    assert not list(path.parent.glob(".*.part"))


def test_a_damaged_file_gives_way_to_the_one_before_it(opened, path):
    writer(1)(path)
    with opened(lambda: writer(2)):
        pass
    damaged = path.read_bytes()[:500]
    path.write_bytes(damaged)
    with opened(lambda: writer(3)) as checkpoints:
        assert checkpoints.load(read) == 1
    assert (read(path), read(f"{path}.previous")) == (3, 1)
    assert path.with_name("model.npz.damaged").read_bytes() == damaged


def test_two_nodes_cannot_share_a_file(opened):
    with opened(lambda: None), pytest.raises(NextingError, match="another node"), opened(None):
        pass


def test_evaluate_does_not_save_onto_a_running_nodes_file(ros, opened, path):
    log = ros.folder / "log.csv"
    log.write_text("time,x\n" + "".join(f"{t / 50},{t % 7}\n" for t in range(500)))
    with opened(lambda: None):
        evaluate = ros.start("gvf-nexting", "evaluate", log, "--save", path)
        assert evaluate.wait(timeout=120) == 1
    assert "running node" in evaluate.output
    assert not path.exists()
