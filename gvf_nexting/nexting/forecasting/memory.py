"""What an engine has learned, as named arrays: to save, to restore and to hand on."""

from collections.abc import Sequence

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.forecasting.engine import Engine
from gvf_nexting.nexting.td.dense import Bank


def state_of(engine: Engine) -> State:
    return {name: table.copy() for name, table in _tables(engine).items()}


def restore(engine: Engine, state: State) -> None:
    for name, table in _tables(engine).items():
        saved = state[name]
        if (getattr(saved, "shape", None), getattr(saved, "dtype", None)) != (
            table.shape,
            table.dtype,
        ):
            raise ValueError(f"{name} does not fit its settings")
        table[...] = saved


def hand_on(old: Engine, new: Engine, signals: Sequence[int], places: Sequence[int]) -> None:
    """Copy what belongs to each of these signals alone into its place in another engine.

    Nothing is copied into or out of a crowd, whose learners have another shape.
    """
    source, target = _signal_tables(old), _signal_tables(new)
    if all(table.shape[1:] == source[name].shape[1:] for name, table in target.items()):
        for name, table in target.items():
            table[list(places)] = source[name][list(signals)]


def _tables(engine: Engine) -> dict[str, Array]:
    joint = engine.joint
    shared = {"covariances": joint.covariances, "trends": joint.trends, **_bank_tables(joint.bank)}
    return {**_signal_tables(engine), **{f"joint.{name}": table for name, table in shared.items()}}


def _signal_tables(engine: Engine) -> dict[str, Array]:
    """The tables whose first axis is the signal. In "columns" the inputs follow."""
    tables = {
        "columns": engine.beliefs.columns,
        "values": engine.beliefs.values,
        "units": engine.beliefs.units,
        "rungs": engine.beliefs.rungs,
        "features": engine.features,
        "histories": engine.histories,
        "watches": engine.watches,
    }
    for e, learners in enumerate(engine.learners):
        own = {name: getattr(learners, name) for name in ("covariances", "squares", "noise")}
        for name, table in {**own, **_bank_tables(learners.bank)}.items():
            tables[f"learners{e}.{name}"] = table
    return tables


def _bank_tables(bank: Bank) -> dict[str, Array]:
    names = ("weights", "traces", "gain", "by_gvf", "by_discount")
    return {name: getattr(bank, name) for name in names}
