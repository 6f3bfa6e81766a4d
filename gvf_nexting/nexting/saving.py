"""How a learner is saved, loaded and copied."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from gvf_nexting.common import storage
from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.migrations import State, migrate

Self = TypeVar("Self", bound="Saveable")


class Saveable(ABC):
    """Its state names its own format version, so it can be migrated inside any other file."""

    KIND: ClassVar[str]
    VERSION: ClassVar[int]

    @abstractmethod
    def _state(self) -> State: ...

    @classmethod
    @abstractmethod
    def _restored(cls: type[Self], state: State) -> Self: ...

    def state(self) -> State:
        """A copy of everything, which `from_state` carries on from exactly."""
        return {"version": self.VERSION, **self._state()}

    @classmethod
    def from_state(cls: type[Self], state: State) -> Self:
        name = f"the saved {cls.KIND}"
        try:
            found = state.get("version", 1)
            return cls._restored(migrate(state, cls.KIND, found, cls.VERSION, name))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise NextingError(f"{name} is damaged ({error}); restore it or start anew") from error

    def save(self, path: storage.PathLike) -> None:
        storage.save(path, self.KIND, self.VERSION, self.state())

    @classmethod
    def load(cls: type[Self], path: storage.PathLike) -> Self:
        return cls.from_state(storage.load(path, cls.KIND, cls.VERSION))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy member by member would lose the alignment and the views of the arrays."""
        return self.from_state, (self.state(),)


def arrays_of(tables: Any) -> dict[str, Array]:
    """The arrays in a mapping, or in a named tuple such as a Bank."""
    items = (tables if isinstance(tables, Mapping) else tables._asdict()).items()
    return {name: table for name, table in items if isinstance(table, np.ndarray)}


def snapshot(tables: Any) -> State:
    return {name: table.copy() for name, table in arrays_of(tables).items()}


def restore(tables: Any, saved: State) -> None:
    """Copy a `snapshot` back, in place. A migration leaves None for a table that starts anew."""
    for name, table in arrays_of(tables).items():
        if saved[name] is None:
            continue
        if (saved[name].shape, saved[name].dtype) != (table.shape, table.dtype):
            raise ValueError(f"{name} does not fit its settings")
        table[...] = saved[name]
