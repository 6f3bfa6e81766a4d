"""Gets a node's kernels ready in the background, so that it can answer, and stop, meanwhile."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib import import_module

from rclpy.node import Node

from gvf_nexting.ros import rehearsals


class Compilation(threading.Thread):
    """A thread loads a rehearsal's kernels from the cache, and imports `modules`.

    A child process compiles those that the cache lacks: it can be killed, and takes the compiler's
    memory with it. Only where there can be no cache does the thread compile them itself.
    """

    def __init__(self, node: Node, rehearsal: str, *modules: str) -> None:
        super().__init__(daemon=True)
        self._rehearsal, self._modules, self._logger = rehearsal, modules, node.get_logger()
        self._error: BaseException | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self.start()

    @property
    def is_done(self) -> bool:
        if self.is_alive():
            return False
        if self._error:
            raise self._error
        return True

    def run(self) -> None:
        try:
            self._load(rehearsals.REHEARSALS[self._rehearsal])
            for module in self._modules:
                import_module(module)
        except BaseException as error:
            self._error = error

    def abandon(self) -> None:
        """End the child, and start no other. The process must then leave by `os._exit`."""
        self._spawning.acquire()
        if self._child:
            self._child.kill()
            self._child.wait()

    def _load(self, rehearse: Callable[[], None]) -> None:
        from gvf_nexting.common import jit

        if jit.runs_from_cache(rehearse):
            return
        if not jit.can_cache():
            self._logger.warning(
                "compiling at every start, as no cache folder is writable; set NUMBA_CACHE_DIR"
            )
        else:
            self._logger.info("compiling, once only; `gvf-nexting compile` does it ahead of time")
            self._compile_in_child()
        rehearse()  # which also compiles whatever a child that failed has left

    def _compile_in_child(self) -> None:
        # It must import this very copy of the package, whatever the working folder holds.
        script = f"import runpy, sys; sys.path[:] = {sys.path!r}; "
        script += f"runpy.run_module({rehearsals.__name__!r}, run_name='__main__')"
        with self._spawning:
            self._child = subprocess.Popen(
                [sys.executable, "-c", script, self._rehearsal],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # an error comes again in this process; Ctrl-C is none
            )
        self._child.wait()


def compile_for(node: Node, rehearsal: str) -> None:
    """For a node's constructor: wait for the kernels, or until a signal interrupts."""
    compilation = Compilation(node, rehearsal)
    try:
        while not compilation.is_done:
            compilation.join(0.05)
    except BaseException:
        node.destroy_node()  # which frees DDS's shared memory
        raise


def exit_if_compiling(status: int) -> None:
    """Python's usual exit would take LLVM apart under a thread that is still using it."""
    running = [thread for thread in threading.enumerate() if isinstance(thread, Compilation)]
    for compilation in running:
        compilation.abandon()
    if running:
        sys.stdout.flush()
        os._exit(status)
