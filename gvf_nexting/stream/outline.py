"""What a saved model is about, which can be read without Numba."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gvf_nexting.common import parameters, storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream.settings import NextingSettings

KIND, FORMAT_VERSION = "nexting model", 1


class Outline(NamedTuple):
    settings: NextingSettings
    topics: Mapping[str, str]
    signals: Sequence[str]
    inputs: Sequence[str]
    angles: Sequence[str]
    rate: float
    max_horizon: float

    @classmethod
    def from_state(cls, state: storage.State) -> "Outline":
        try:
            made = state["forecaster"]["settings"]
            return cls(
                parameters.build(NextingSettings, state["settings"]),
                dict(state["topics"]),
                *(made[name] for name in cls._fields[2:]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(error) from error


def load_state(path: storage.PathLike) -> storage.State:
    return storage.load(path, KIND, FORMAT_VERSION)


def save_state(state: storage.State, path: storage.PathLike) -> None:
    """Write a model's `state()`, which another thread can do while the model steps on."""
    storage.save(path, KIND, FORMAT_VERSION, state)


def damaged(error: Exception) -> NextingError:
    return NextingError(f"the saved model is damaged ({error!r}); restore it or start afresh")
