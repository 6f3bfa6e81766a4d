"""Gets a node's kernels ready in the background, so that it can answer, and stop, meanwhile."""

import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from rclpy.node import Node

from gvf_nexting.common.startup import release_memory
from gvf_nexting.ros.rehearsals import Compilers, rehearse


class Compilation(threading.Thread):
    """A thread loads the rehearsals' kernels from the cache, and imports `modules`.

    Child processes compile those that the cache lacks. Only where there can be no cache does the
    thread compile them itself.
    """

    def __init__(self, node: Node, rehearsals: Sequence[str], *modules: str) -> None:
        super().__init__(daemon=True)
        self.compilers = Compilers()
        self._rehearsals, self._modules, self._logger = rehearsals, modules, node.get_logger()
        self._error: BaseException | None = None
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
            self._load()
            for module in self._modules:
                import_module(module)
            release_memory()
        except BaseException as error:
            self._error = error

    def _load(self) -> None:
        from gvf_nexting.common import jit

        missing = [name for name in self._rehearsals if not jit.runs_from_cache(rehearse, name)]
        if missing and not jit.can_cache():
            self._logger.warning(
                "compiling at every start, as no cache folder is writable; set NUMBA_CACHE_DIR"
            )
        elif missing:
            self._logger.info("compiling, once only; `gvf-nexting compile` does it ahead of time")
            self.compilers.run(missing)
        for name in missing:
            rehearse(name)  # which also compiles whatever a child that failed has left


def compile_for(node: Node, rehearsal: str) -> None:
    """For a node's constructor: wait for the kernels, or until a signal interrupts."""
    compilation = Compilation(node, [rehearsal])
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
        compilation.compilers.abandon()
    if running:
        sys.stdout.flush()
        os._exit(status)
