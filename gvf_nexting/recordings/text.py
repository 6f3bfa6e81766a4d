"""Opens a text file in whatever encoding it was saved."""

from pathlib import Path
from typing import TextIO

import charset_normalizer

from gvf_nexting.common.errors import NextingError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        start = file.read(1 << 16)
    start = start[: start.rfind(b"\n") + 2 & ~1] or start  # whole characters, in UTF-16 too
    matches = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=0.9)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match)[:64].partition("\n")[0]:
        raise NextingError(
            f"{path} is neither a bag nor a text table; export a spreadsheet or a binary log as CSV"
        )
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return path.open(encoding=encoding, errors="replace")
