"""Parquet files as the rows of a table, through pyarrow. Several are a LeRobot dataset's."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.recording import NothingToForecast
from gvf_nexting.recordings.tables.layout import Layout, check_width
from gvf_nexting.recordings.tables.lines import Omissions
from gvf_nexting.stream.signals.expansion import MAX_EXPANSION

_BATCH_ROWS, _HEAD_ROWS = 1024, 300


class ParquetRows:
    """A list or a struct gives a column for each of its parts."""

    is_cut_short = False

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._labels = _item_labels(files[0])
        self.omissions = Omissions()
        self._units: dict[str, str] = {}
        self._skipped: dict[str, None] = {}
        if not (first := next(self._batches(), None)):
            raise NothingToForecast(f"{files[0]} holds no numbers to forecast")
        check_width(files[0], len(first))
        self._names = list(first)
        self.layout = Layout(
            path=files[0],
            names=self._names,
            units=[self._units.get(name, "") for name in first],
            head=[[str(cell) for cell in cells[:_HEAD_ROWS]] for cells in first.values()],
        )

    def frames(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]:
        start = 1
        for columns in self._batches():
            frame = pd.DataFrame(columns)
            self._skipped |= dict.fromkeys(columns.keys() - set(self._names))
            frame = frame.reindex(columns=self._names)
            frame.index, frame.columns = range(start, start + len(frame)), range(len(self._names))
            start += len(frame)
            yield frame

    def notes(self) -> Iterator[str]:
        yield from self.omissions.notes()
        if self._skipped:
            yield f"Skipped {listed(self._skipped)}: bulk data, or not in the first rows."

    def _batches(self) -> Iterator[dict[str, Any]]:
        for file in self._files:
            try:
                with pq.ParquetFile(file) as reader:
                    names = [f.name for f in reader.schema_arrow if self._is_wanted(f)]
                    for batch in reader.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                        parts = zip(batch.schema.names, batch.columns, strict=True)
                        yield dict(column for part in parts for column in self._flatten(*part))
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise NextingError(f"cannot read {file} as Parquet: {error}") from None

    def _is_wanted(self, field: Any) -> bool:
        if is_image := "binary" in str(field.type):
            self._skipped[field.name] = None
        return not is_image and not field.name.endswith("_is_pad")

    def _flatten(self, name: str, array: Any) -> Iterator[tuple[str, Any]]:
        kind = array.type
        if pa.types.is_struct(kind):
            for field, part in zip(kind, array.flatten(), strict=True):
                yield from self._flatten(f"{name}.{field.name}", part)
        elif pa.types.is_dictionary(kind):
            yield from self._flatten(name, array.dictionary_decode())
        elif isinstance(array, pa.ExtensionArray):
            yield from self._flatten(name, array.storage)
        elif "list<" in str(kind).partition(":")[0]:
            yield from self._items(name, array)
        elif pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
            name = "time" if name.startswith("__index_level") else name  # pandas' unnamed index
            self._units[name] = f"timestamp {kind.unit}"
            yield name, array.cast(pa.int64()).to_numpy(zero_copy_only=False)
        elif pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
            yield name, array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        elif not name.startswith("__index_level"):
            yield name, array.to_numpy(zero_copy_only=False)

    def _items(self, name: str, array: Any) -> Iterator[tuple[str, Any]]:
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        items, longest = array.flatten(), lengths.max(initial=0)
        leaves = items
        while hasattr(leaves, "value_lengths") or pa.types.is_fixed_size_list(leaves.type):
            leaves = leaves.flatten()
        if max(longest, len(leaves) / len(array)) > MAX_EXPANSION:
            self._skipped[name] = None
            return
        labels = self._labels.get(name, ())
        starts = np.cumsum(lengths) - lengths
        for index, label in enumerate(labels if len(labels) == longest else range(longest)):
            places = pa.array(starts + index, mask=lengths <= index)
            yield from self._flatten(f"{name}[{label}]", items.take(places))


def _item_labels(file: Path) -> dict[str, list[str]]:
    """The names that a LeRobot dataset gives to the items of each list, such as its joints."""
    labels = {}
    with contextlib.suppress(OSError, ValueError, LookupError):
        info = json.loads((file.absolute().parents[2] / "meta" / "info.json").read_bytes())
        for name, feature in info["features"].items():
            names = feature.get("names") or []
            names = np.ravel(list(names.values()) if isinstance(names, dict) else names).tolist()
            if len(set(names)) == len(names):
                labels[name] = names
    return labels
