"""How much of a blend to hold back, so that forecasts do little worse than persistence.

Each function takes horizon bins of blend.py. Their records are of the blend before it is held
back, which therefore earns trust at full speed.
"""

import numpy as np

from gvf_nexting.common.arrays import Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import NEGLIGIBLE, clip

_RECORD_MEMORY = 10_000.0  # ticks in the record of what forecasts have won; higher forgives later
_RISK = 0.4  # the share of those winnings that may be risked; higher can lose more of them
_STAKE = 0.14  # of the usual change that may be forecast with nothing won; higher risks more
_LUCK = 0.1  # of the blend's loss that one outcome may win by chance; higher asks for more proof
_EVIDENCE = 2.0  # outcomes before the blend counts in full; higher starts more cautiously
_DRIFT_EVIDENCE = 8.0  # further ones if the signal drifts; likewise
_DRIFT = 0.14  # the least drift that needs them all; 1 is a ramp, and a random walk is near 0.3
_RECENT_MEMORY = 40.0  # ticks, beyond 1.5 horizons, that set the distrust; higher reacts later
_BENEFIT = 0.35  # of the doubt, in recent squared outcomes; higher distrusts small forecasts less
_TOLERANCE = 1.02  # times the outcomes that a blend may forecast unpunished; higher reacts later
_WARNING = 4.0  # times a bin's distrust passes to the next; higher reacts sooner, to noise too
_DOUBTFUL = 0.12  # of the recent forecast changes that distrust removes; higher dulls real ones


@inline_kernel
def held_back(horizon: Record, change: float) -> float:
    return clip(change - distrusted(horizon, change), horizon.limit)


@inline_kernel
def distrusted(horizon: Record, change: float) -> float:
    """It is bounded, so that a large forecast after a calm spell gets through."""
    return float(horizon.distrust * clip(change, horizon.doubtful))


@inline_kernel
def record_outcome(
    horizon: Record, shorter: Record, change: float, blended: float, floor: float
) -> None:
    """Trust is the slope of the recent outcomes on the blend.

    When a signal comes to rest, the shorter bins lose theirs first, and pass the warning on.
    """
    record, keep = horizon.record, 1 - horizon.stride / (_RECORD_MEMORY + 4 * horizon.ticks)
    record[0] = keep * record[0] + change**2 + floor
    record[1] = keep * record[1] + (change - blended) ** 2 + floor
    recent, rate = horizon.recent, horizon.stride / (_RECENT_MEMORY + 1.5 * horizon.ticks)
    recent[0] += rate * (blended**2 + floor - recent[0])
    recent[1] += rate * (change**2 + floor - recent[1])
    recent[2] += rate * (blended * change + floor - recent[2])
    slope = (recent[2] + _BENEFIT * recent[1]) / (recent[0] + _BENEFIT * recent[1])
    warning = min(_WARNING * shorter.distrust, 1.0) if horizon.ticks > 1 else 0.0
    horizon.distrust = 1 - min(max(_TOLERANCE * slope, 0.0), 1.0) * (1 - warning)
    horizon.doubtful = _DOUBTFUL * np.sqrt(recent[0])


@inline_kernel
def review(horizon: Record, shorter: Record, usual_change: float) -> None:
    """Forecasts that await their outcome may risk a share of what forecasts have won so far.

    Outcomes along one drift are much the same outcome, and say nothing of where it ends.
    """
    record = horizon.record
    luck = _LUCK * record[1] / np.sqrt(horizon.evidence)
    won = max(record[0] - record[1] - luck, 0.0) * min(record[0] / record[1], 1e6)
    horizon.limit = np.sqrt(_RISK * won * horizon.stride / horizon.ticks) + _STAKE * usual_change
    drift = horizon.spread / (shorter.spread + NEGLIGIBLE**2) * (shorter.ticks / horizon.ticks) ** 2
    needed = _EVIDENCE + _DRIFT_EVIDENCE * min(drift / _DRIFT, 1.0) ** 2
    horizon.confidence = min(horizon.evidence / needed, 1.0)
