"""Kernels that also run as plain Python, for a node that answers before Numba is loaded."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Thread(threading.local):
    interprets = False


this_thread = _Thread()


class _LateKernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return (self._function if this_thread.interprets else self._compiled)(*arguments)

    @functools.cached_property
    def _compiled(self) -> Any:
        from gvf_nexting.common.jit import lean_kernel

        return lean_kernel(self._function)

    @property
    def _numba_type_(self) -> Any:
        """This lets other kernels call it."""
        return self._compiled._numba_type_


def late_kernel(function: Function) -> Function:
    """A lean kernel that imports Numba when first called, unless `this_thread.interprets`."""
    return cast(Function, _LateKernel(function))
