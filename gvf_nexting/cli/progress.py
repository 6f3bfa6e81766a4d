"""The progress bar that long commands show on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Show = Callable[[float], None]  # takes the fraction done
ProgressBar = Callable[[str], contextlib.AbstractContextManager[Show]]


def no_progress_bar(description: str) -> contextlib.AbstractContextManager[Show]:
    return contextlib.nullcontext(lambda fraction: None)


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Show]:
    """Off a terminal it shows nothing."""
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=1.0)
        yield lambda fraction: progress.update(task, completed=fraction)
