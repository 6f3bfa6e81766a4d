"""What an engine has learned, as named arrays. The names are keys in stored files."""

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.forecasting.engine import Engine
from gvf_nexting.nexting.forecasting.joint import JointLearner
from gvf_nexting.nexting.forecasting.learners import Learners
from gvf_nexting.nexting.saving import arrays_of

_OF_BANK = ("weights", "traces", "gain", "by_gvf", "by_discount")


def learned(engine: Engine) -> dict[str, Array]:
    tables = _by_signal(engine) | _of_learner("joint", engine.joint, "covariances", "trends")
    tables |= {
        f"joint.basis.{name}": table for name, table in _pick(engine.joint.basis, *_OF_BANK).items()
    }
    return tables | {"inputs": engine.novelty, "novelty": engine.readout.novelty}


def copy_signals(old: Engine, new: Engine, signals: list[int], places: list[int]) -> None:
    """Copy what belongs to each of these signals alone into its place in another engine."""
    target = _by_signal(new)
    for name, table in _by_signal(old).items():
        target[name][places] = table[signals]


def _by_signal(engine: Engine) -> dict[str, Array]:
    """The tables whose first axis is the signal. In "columns" the inputs follow."""
    tables = _pick(engine.readout, "columns", "values", "units", "features", "horizon_bins")
    tables |= _pick(engine, "histories", "surprise")
    tables |= {
        f"analogues.{name}": table for name, table in arrays_of(engine.readout.analogues).items()
    }
    for e, learners in enumerate(engine.learners):
        tables |= _of_learner(f"learners{e}", learners, *arrays_of(learners))
    return tables


def _of_learner(prefix: str, learner: Learners | JointLearner, *names: str) -> dict[str, Array]:
    tables = _pick(learner.bank, *_OF_BANK)
    return {f"{prefix}.{name}": table for name, table in (tables | _pick(learner, *names)).items()}


def _pick(owner: object, *names: str) -> dict[str, Array]:
    return {name: getattr(owner, name) for name in names}
