"""Compiles a kernel that only kernels call just far enough to be linked into them.

Numba would optimise it and emit its machine code, and then again for each caller up the chain.
"""

from types import SimpleNamespace
from typing import Any, cast

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc, unused-ignore]
    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):  # type: ignore[misc, unused-ignore]
    def define_pipelines(self) -> Any:
        state, library = self.state, cast(Any, _LinkOnlyLibrary)
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        return Compiler.define_pipelines(self)
