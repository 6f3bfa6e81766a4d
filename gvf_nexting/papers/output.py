"""How experiments hand over their tables and figures."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from gvf_nexting.common.storage import replacing


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown, padded so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def save_figure(figure: Figure, path: Path) -> Path:
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=90)
    return path
