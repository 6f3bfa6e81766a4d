"""Where commands print tables that hold a recording's names."""

from rich.console import Console

_PIPE_WIDTH = 10_000  # so that no name is folded where there is no screen to fit


def plain_console() -> Console:
    """It takes nothing in a name for markup."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console
