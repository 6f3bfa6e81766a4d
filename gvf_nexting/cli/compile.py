"""`gvf-nexting compile`: fills Numba's cache, so that no node has to compile when it starts."""

import argparse
import time

from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.rehearsals import REHEARSALS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it on the robot's kind of processor, as the user who runs the nodes."


def run(_: argparse.Namespace) -> None:
    from gvf_nexting.common import jit

    if not jit.can_cache():
        raise NextingError(
            "no cache folder is writable; set NUMBA_CACHE_DIR, here and for the nodes"
        )
    for name, rehearse in REHEARSALS.items():
        start = time.monotonic()
        rehearse()
        print(f"{name}: {time.monotonic() - start:.1f} s", flush=True)
