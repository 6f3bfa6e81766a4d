"""What a signal's learners know of its past, in the signal's own units.

The features are in order of general use: a small learner takes the first few.
"""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.readings import NEGLIGIBLE

N_FEATURES = 48
N_CROSS_SIGNAL = 4  # predictions from joint.py
# Where each feature lies.
CHANGE, CROSS_SIGNAL = 0, 8
_LAGS = (CHANGE, 1, 2, 6, 12, 13, 23)
_TRENDS = ((3, 4.0), (4, 16.0), (5, 64.0), (16, 256.0))  # deviations from averages, and the windows
SHORT_TREND, SHORT_WINDOW = _TRENDS[0]
_SPIKE, _SMOOTH, FROM_MEAN, _DUE, _CALM, _RESONANCES = 7, 14, 17, 18, 20, 24
_POLES = spread_discounts(steps=100, pairs=(N_FEATURES - _RESONANCES) // 2, overlap=0.5)
_MEAN_MEMORY = 10_000.0  # ticks in the signal's mean; higher follows a drift more slowly
_LONGEST_HOLD = 15  # ticks of a repeated value that are told apart; higher suits slower sensors

HISTORY = np.dtype(
    [
        ("count", np.int64),
        ("position", np.float64),  # the sum of all changes
        ("power", np.float64),  # mean square change, over the whole memory
        ("recent_power", np.float64),
        ("autocovariance", np.float64),  # recent mean product of consecutive changes
        ("last_move", np.float64),
        ("move_rate", np.float64),
        ("move_rates", np.float64, _LONGEST_HOLD + 1),  # by how long the value has been held
        ("held", np.int64),  # ticks since the last move
    ]
)


@inline_kernel
def update_features(history: Record, features: Array, change: float) -> None:
    """Bring the features up to date with one more tick."""
    history.count += 1
    history.position += change
    memory = min(history.count, _MEAN_MEMORY)
    for k in range(len(_LAGS) - 1, 0, -1):
        features[_LAGS[k]] = features[_LAGS[k - 1]]
    features[CHANGE] = change
    for i, window in _TRENDS:
        features[i] = _flush(features[i] * (1 - 1 / window)) + change
    features[FROM_MEAN] = _flush(features[FROM_MEAN] + change) * (1 - 1 / (memory + 1))
    for k, pole in enumerate(_POLES):
        i = _RESONANCES + 2 * k
        resonance = pole * complex(features[i], features[i + 1]) + change
        features[i], features[i + 1] = _flush(resonance.real), _flush(resonance.imag)
    features[_SPIKE] = _from_median(features)
    _volatility_features(history, features, memory)
    _hold_features(history, features)


@inline_kernel
def skip_gap(history: Record, features: Array, jump: float, rescaled: bool) -> None:
    """After a gap only the distance from the mean is known; after a change of scale, nothing."""
    from_mean = 0.0 if rescaled else features[FROM_MEAN] + jump
    for i in range(N_FEATURES):
        if not CROSS_SIGNAL <= i < CROSS_SIGNAL + N_CROSS_SIGNAL:
            features[i] = 0.0
    features[FROM_MEAN] = from_mean
    if rescaled:
        history.count = 0
        history.position = history.recent_power = history.autocovariance = history.last_move = 0.0


@inline_kernel
def _flush(value: float) -> float:
    return value if abs(value) > NEGLIGIBLE else 0.0


@inline_kernel
def _from_median(features: Array) -> float:
    """The last value less the median of the last five, which picks out a lost echo."""
    a = features[_LAGS[0]]
    b = a + features[_LAGS[1]]
    c = b + features[_LAGS[2]]
    d = c + features[_LAGS[3]]
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return float(max(min(low, high), min(max(low, high), 0.0)))


@inline_kernel
def _volatility_features(history: Record, features: Array, memory: float) -> None:
    """Trends again, weighted by how smooth and how calm the signal is just now."""
    change, before = features[CHANGE], features[_LAGS[1]]
    history.power = _flush(history.power + (change**2 - history.power) / memory)
    history.recent_power = _flush(0.9 * history.recent_power + 0.05 * (change**2 + before**2))
    history.autocovariance = _flush(0.9 * history.autocovariance + 0.1 * change * before)
    smooth = history.autocovariance / (history.recent_power + NEGLIGIBLE)
    calm = history.power / (history.power + 4 * history.recent_power + NEGLIGIBLE)
    short, medium = features[SHORT_TREND], features[_TRENDS[1][0]]
    features[_SMOOTH], features[_SMOOTH + 1] = smooth * change, smooth * short
    features[_CALM], features[_CALM + 1] = calm * change, calm * short
    features[_CALM + 2] = calm * medium


@inline_kernel
def _hold_features(history: Record, features: Array) -> None:
    """Trends again, weighted by how due a sensor is that repeats its value between samples."""
    moved = features[CHANGE] != 0
    rates = history.move_rates
    rates[history.held] = _flush(rates[history.held] + (moved - rates[history.held]) / 50)
    history.move_rate = _flush(history.move_rate + (moved - history.move_rate) / 50)
    history.held = 0 if moved else min(history.held + 1, _LONGEST_HOLD)
    if moved:
        history.last_move = features[CHANGE]
    due = rates[history.held] - history.move_rate
    features[_DUE], features[_DUE + 1] = due * history.last_move, due * features[SHORT_TREND]
