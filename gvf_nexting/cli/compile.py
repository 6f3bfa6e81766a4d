"""`gvf-nexting compile`: fills the kernel cache, so that no node has to compile when it starts."""

import argparse
import time

from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.rehearsals import NEXTING, OTHERS, Compilers, rehearse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it on the robot's kind of processor."


def run(_: argparse.Namespace) -> None:
    from gvf_nexting.common import jit

    start = time.monotonic()
    missing = [name for name in (*OTHERS, *NEXTING) if not jit.runs_from_cache(rehearse, name)]
    if missing:
        if not jit.can_cache():
            raise NextingError(
                "no cache folder is writable; set NUMBA_CACHE_DIR, here and for the nodes"
            )
        print(f"Compiling: {', '.join(missing)}", flush=True)
        Compilers().run(missing)
    if unsaved := [name for name in missing if not jit.runs_from_cache(rehearse, name)]:
        rehearse(unsaved[0])  # which raises whatever stopped the child
        raise NextingError(f"{unsaved[0]} could not be cached; free some disk space or memory")
    print(f"Every kernel is compiled ({time.monotonic() - start:.1f} s).")
