"""Checkpoint files that are written in the background, and that no failure can cost."""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.runtime import steady_clock
from gvf_nexting.ros.services import serve_later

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
        self._held = contextlib.ExitStack()
        if self.path:
            try:
                self._held.enter_context(storage.claim(self.path))
            except OSError as error:
                self.problem = f"cannot write {path}: {error.strerror}; choose a writable place"
            node.create_timer(period, self._save_unless_busy, clock=steady_clock())

        serve_later(node, Trigger, "~/save", self._on_save)

    def load(self, read: Callable[[Path], storage.Loaded]) -> storage.Loaded | None:
        """What the checkpoint holds, or the one before it if it is damaged, or None if new."""
        loaded, warning = storage.load_checkpoint(self.path, read) if self.path else (None, "")
        if warning:
            self._node.get_logger().warning(warning)
        return loaded

    def close(self) -> None:
        """Save once more, and wait until it is on disk."""
        if self.path and self.automatic:
            self._save()
        self._worker.shutdown()
        self._held.close()
        if self.path and self.automatic and self.problem:
            raise NextingError(self.problem)

    def _save_unless_busy(self) -> None:
        if self.automatic and (self._saving is None or self._saving.done()):
            self._save()

    def _on_save(self, _: Trigger.Request, response: Trigger.Response) -> Future[Any]:
        saving = self._save()

        def answer() -> None:
            response.success, response.message = saving.result()

        return self._worker.submit(answer)

    def _save(self) -> Future[tuple[bool, str]]:
        self._saving = self._worker.submit(self._write, self._snapshot())
        return self._saving

    def _write(self, writer: Writer | None) -> tuple[bool, str]:
        if writer is None:
            return False, "nothing has been learned yet"
        path = self.path or self._new_path()
        try:
            storage.back_up(path)
            writer(path)
        except NextingError as error:
            self.problem = str(error)
            self._node.get_logger().error(self.problem)
            return False, self.problem
        self.problem = None
        return True, f"saved {path}" + ("" if self.path else "; resume it with checkpoint:=FILE")

    def _new_path(self) -> Path:
        name = self._node.get_fully_qualified_name().lstrip("/")
        return saved_files_folder() / f"{name}-{datetime.now():%Y%m%d-%H%M%S.%f}.npz"


def saved_files_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser().resolve() / "gvf_nexting"
