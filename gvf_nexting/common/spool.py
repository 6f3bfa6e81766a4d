"""Arrays parked in a temporary file, so that memory does not grow with a recording."""

from typing import IO

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError


class Spool:
    """Like a list of lists of arrays. Append everything before reading any of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._entries: list[tuple[int, int]] = []  # where each starts, and its number of arrays

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> list[Array]:
        offset, count = self._entries[index]
        self._file.seek(offset)
        return [np.load(self._file) for _ in range(count)]

    def append(self, *arrays: Array) -> None:
        try:
            self._entries.append((self._file.tell(), len(arrays)))
            for array in arrays:
                np.save(self._file, array)
        except OSError as error:
            raise NextingError(
                f"cannot park the rows in a temporary file: {error}; "
                "set TMPDIR to a folder with more room"
            ) from error
