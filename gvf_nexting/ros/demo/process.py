"""One of the demo's nodes, run as a module because pip and colcon place executables differently."""

import os
import signal
import sys
import threading

from gvf_nexting.ros import executables


def _end_with_the_demo() -> None:
    os.read(0, 1)  # the pipe closes however the demo ends, kill -9 included
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_demo, daemon=True).start()
    sys.exit(getattr(executables, f"{sys.argv[1]}_node")())
