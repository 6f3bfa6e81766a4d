"""The process behind `gvf-nexting` and `python -m gvf_nexting`."""

import sys

from gvf_nexting.cli.main import main
from gvf_nexting.common.startup import lean_process


def run() -> int:
    with lean_process():
        return main()


if __name__ == "__main__":
    sys.exit(run())
