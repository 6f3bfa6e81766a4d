"""Each signal's GVFs: discounted sums of its coming changes, learned at three tempos."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.forecasting.features import CHANGE, N_FEATURES, standardise
from gvf_nexting.nexting.forecasting.parts import CROWD
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.dense import CARRY, Bank, dot, forget, predictions, step
from gvf_nexting.nexting.td.gain import new_covariances, update_gain
from gvf_nexting.nexting.td.simd import whole_lines


class Tempo(NamedTuple):
    n_features: int
    pairs: int  # of conjugate discounts; one of each pair is learned
    reach: float  # ticks; further ahead than this, the learner expects no more change
    trace_decay: float
    bootstrap: float  # damps the estimate that closes each return, which could feed on itself
    memory: float  # ticks, for the weights
    scale_memory: float  # ticks, for the size of the features
    ridge: float
    limit: float  # on standardised features
    steadiness: float  # 1 weighs all ticks alike; near 0, calm ticks count for more
    wariness: float  # how many times less the ticks of a fault count


TEMPOS = (  # the whole past; the present regime; the signal's shape, whatever its size just now
    Tempo(N_FEATURES, 24, np.inf, 1.0, 0.77, 5000.0, 20_000.0, 4.0, 8.0, 1.0, 300.0),
    Tempo(16, 16, 200.0, 0.98, 0.8, 120.0, 120.0, 0.5, 5.0, 0.05, 0.0),
    Tempo(8, 8, 200.0, 0.99, 0.8, 2000.0, 20.0, 15.0, 8.0, 1.0, 0.0),
)
_FEATURES_IN_A_CROWD = 16
_USUAL_LEVERAGE = 0.35
_NOISE_MEMORY = 30.0
_DIVERGED = 1e9  # no discounted sum of clipped changes comes near this


class Learners(NamedTuple):
    """One learner for each signal, all at the same tempo."""

    tempo: Tempo
    bank: Bank
    covariances: Array
    squares: Array  # (signals, features): running mean squares
    noise: Array  # (signals,): the recent mean square of the standardised change


def discounts_of(tempo: Tempo, reach: float) -> Array:
    """One of each conjugate pair, rounded as the learner holds them."""
    return spread_discounts(min(reach, tempo.reach), tempo.pairs).astype(np.complex64)


def new_learners(tempo: Tempo, reach: float, n_signals: int) -> Learners:
    if tempo.reach == np.inf:  # it must remember a few of its longest returns
        tempo = tempo._replace(memory=max(tempo.memory, 2.0 * reach))
    if n_signals > CROWD:
        tempo = tempo._replace(n_features=min(tempo.n_features, _FEATURES_IN_A_CROWD))
    n, discounts = tempo.n_features, discounts_of(tempo, reach)
    return Learners(
        tempo,
        dense.allocate(
            n, 1, discounts, tempo.trace_decay, count=n_signals, bootstrap=tempo.bootstrap
        ),
        new_covariances(n_signals, whole_lines(n, np.float32), tempo.ridge, np.float32),
        np.zeros((n_signals, n)),
        np.ones(n_signals),
    )


@inline_kernel
def learn(
    learners: Learners,
    s: int,
    features: Array,
    count: int,
    doubt: float,
    work: Array,
    values: Array,
) -> float:
    """One tick of signal s. Writes its GVFs to `values`, and returns the unit that they are in."""
    tempo, bank, covariance = learners.tempo, learners.bank, learners.covariances[s]
    n, padded, learning = tempo.n_features, covariance.shape[1], bank.step_size[0] > 0
    standardised, gain = work[0, :padded], work[1, :padded]
    for i in range(padded):
        standardised[i] = gain[i] = 0.0
    rate = learning / min(count, tempo.scale_memory)
    standardise(features, learners.squares[s], rate, tempo.limit, standardised)
    if learning:
        noise = _weigh(learners, s, standardised[CHANGE], doubt)
        update_gain(covariance, standardised, gain, noise, tempo.memory, tempo.ridge, count)
    step(bank, s, standardised[:n], gain[:n], standardised[CHANGE : CHANGE + 1])

    size = 0.0
    for k, value in enumerate(predictions(bank, s)):
        values[2 * k], values[2 * k + 1] = value.real, value.imag
        size += abs(value.real) + abs(value.imag)
    if not size < _DIVERGED:
        forget(bank, s)
        for k in range(2 * tempo.pairs):
            values[k] = 0.0
    # Features unlike any before have a leverage near 1, and what they foretell is a guess.
    nerve = min((1 - dot(gain, standardised)) / (1 - _USUAL_LEVERAGE), 1.0) ** 2
    return float(nerve * np.sqrt(learners.squares[s, CHANGE]))


@inline_kernel
def cut_traces(bank: Bank, m: int) -> None:
    """Learn nothing from the transition into learner m's next step."""
    for i in range(bank.gain.shape[1]):
        bank.gain[m, i] = 0
    _shrink_traces(bank, m, 0.0)


@inline_kernel
def _weigh(learners: Learners, s: int, change: float, doubt: float) -> float:
    """This tick's noise. A burst also discounts the calm ticks whose returns it falls in."""
    steadiness, before = learners.tempo.steadiness, learners.noise[s]
    now = steadiness + (1 - steadiness) * change**2
    noise: float = max(before + (now - before) / _NOISE_MEMORY, learners.tempo.wariness * doubt)
    if noise > 1.1 * before:
        _shrink_traces(learners.bank, s, 1.1 * before / noise)
    learners.noise[s] = noise
    return noise


@inline_kernel
def _shrink_traces(bank: Bank, m: int, factor: float) -> None:
    for d in range(bank.by_discount.shape[2]):
        bank.by_discount[m, CARRY, d] *= factor
