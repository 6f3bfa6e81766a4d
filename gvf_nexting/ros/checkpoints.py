"""Checkpoint files that are written in the background, and that no failure can cost."""

import contextlib
import fcntl
import glob
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from rclpy.node import Node
from std_srvs.srv import Trigger

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.runtime import steady_clock

Loaded = TypeVar("Loaded")
Writer = Callable[[Path], None]


class Checkpoints:
    """Saves periodically, on `~/save` and on closing. The last file but one stays as `.previous`.

    `snapshot` copies the state on the node's thread, and returns what writes that copy, or None
    if there is nothing to save yet. With no `path`, only `~/save` writes, each time to a new file.
    """

    def __init__(
        self, node: Node, path: str | None, period: float, snapshot: Callable[[], Writer | None]
    ) -> None:
        self.path = Path(path).expanduser().resolve() if path else None
        self.automatic = True  # False leaves saving to ~/save
        self.problem: str | None = None  # why it cannot save
        self._node, self._snapshot = node, snapshot
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._saving: Future[tuple[bool, str]] | None = None
        self._damaged = False
        self._held = contextlib.ExitStack()
        if self.path:
            self._claim(self.path)
            node.create_timer(period, self._save_unless_busy, clock=steady_clock())

        # The reply waits for the disk and the node must not, so the worker sends it.
        service: Any = node.create_service(Trigger, "~/save", lambda _, response: response)
        self._reply, service.send_response = service.send_response, self._save_and_reply

    def load(self, read: Callable[[Path], Loaded]) -> Loaded | None:
        """What the checkpoint holds, or the one before it if it is damaged, or None if new."""
        if self.path is None or not os.path.exists(self.path):  # noqa: PTH110 (this never raises)
            return None
        try:
            return read(self.path)
        except storage.DamagedFile:
            previous = _beside(self.path, "previous")
            if not previous.exists():
                raise
            loaded = read(previous)
            self._damaged = True
            self._node.get_logger().warning(f"{self.path} is damaged; resuming from {previous}")
            return loaded

    def close(self) -> None:
        """Save once more, and wait until it is on disk."""
        if self.path and self.automatic:
            self._save()
        self._worker.shutdown()
        self._held.close()
        if self.path and self.automatic and self.problem:
            raise NextingError(self.problem)

    def _claim(self, path: Path) -> None:
        """Keep a second node off this file, and clear away what a killed one left."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = self._held.enter_context(path.with_name(f".{path.name}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for draft in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
                draft.unlink()
        except BlockingIOError:
            raise NextingError(
                f"another node is using the checkpoint {path}; give each node a file of its own"
            ) from None
        except OSError as error:
            self.problem = f"cannot write {path}: {error.strerror}; choose a writable place"

    def _save_unless_busy(self) -> None:
        if self.automatic and (self._saving is None or self._saving.done()):
            self._save()

    def _save_and_reply(self, response: Trigger.Response, header: Any) -> None:
        def reply(saving: Future[tuple[bool, str]]) -> None:
            response.success, response.message = saving.result()
            self._reply(response, header)

        self._save().add_done_callback(reply)

    def _save(self) -> Future[tuple[bool, str]]:
        self._saving = self._worker.submit(self._write, self._snapshot())
        return self._saving

    def _write(self, writer: Writer | None) -> tuple[bool, str]:
        if writer is None:
            return False, "nothing has been learned yet"
        path = self.path or self._new_path()
        try:
            self._set_aside(path)
            writer(path)
        except NextingError as error:
            self.problem = str(error)
            self._node.get_logger().error(self.problem)
            return False, self.problem
        self.problem, self._damaged = None, False
        return True, f"saved {path}" + ("" if self.path else "; resume it with checkpoint:=FILE")

    def _set_aside(self, path: Path) -> None:
        """Give the present file a second name, which needs no room on the disk."""
        if self.path and path.exists():
            suffix = "damaged" if self._damaged else "previous"
            # Some file systems have no hard links; they go without.
            with contextlib.suppress(NextingError), storage.replacing(_beside(path, suffix)) as new:
                os.link(path, new)

    def _new_path(self) -> Path:
        name = self._node.get_fully_qualified_name().lstrip("/")
        return saved_files_folder() / f"{name}-{datetime.now():%Y%m%d-%H%M%S.%f}.npz"


def saved_files_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser().resolve() / "gvf_nexting"


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")
