"""Each signal's GVFs: discounted sums of its coming changes, from three learners."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.forecasting.features import CHANGE, N_FEATURES
from gvf_nexting.nexting.readings import NEGLIGIBLE
from gvf_nexting.nexting.td import single
from gvf_nexting.nexting.td.dense import CARRY, PREDICTION, Bank, allocate, forget
from gvf_nexting.nexting.td.gain import new_covariances, update_gain
from gvf_nexting.nexting.td.simd import (
    clipped,
    load,
    repeat,
    square_root,
    store,
    summed,
    whole_lines,
    width,
)


class LearnerConfig(NamedTuple):
    n_features: int  # more fit more, learn later, and cost their square
    pairs: int  # of conjugate discounts, of which one is learned; more follow more cycles
    max_ticks: float  # beyond which it expects no more change; higher spreads its discounts thinner
    trace_decay: float  # λ; higher has less bias and more variance
    memory: float  # ticks, for the weights; higher is more exact, and slower to adapt
    scale_memory: float  # ticks, for the features' sizes; higher follows loudness more slowly
    ridge: float  # higher keeps nearer to persistence while data are few
    bootstrap: float = 0.8  # of the estimate that closes a return; higher is truer, and can diverge
    limit: float = 8.0  # on standardised features; higher lets outliers pull harder
    noise_floor: float = 1.0  # near 0, calm ticks count for more; at 1, all count alike
    fault_downweight: float = 0.0  # higher learns less from the ticks of a fault


_WHOLE_PAST = LearnerConfig(
    n_features=N_FEATURES,
    pairs=24,
    max_ticks=np.inf,
    trace_decay=1.0,
    memory=5000.0,
    scale_memory=20_000.0,
    ridge=4.0,
    bootstrap=0.77,
    fault_downweight=300.0,
)
_PRESENT_REGIME = LearnerConfig(
    n_features=16,
    pairs=16,
    max_ticks=200.0,
    trace_decay=0.98,
    memory=120.0,
    scale_memory=120.0,
    ridge=0.5,
    limit=5.0,
    noise_floor=0.05,
)
_SHAPE = LearnerConfig(  # of the signal, whatever its size just now
    n_features=8,
    pairs=8,
    max_ticks=200.0,
    trace_decay=0.99,
    memory=2000.0,
    scale_memory=20.0,
    ridge=15.0,
)
CONFIGS = (_WHOLE_PAST, _PRESENT_REGIME, _SHAPE)
N_LEARNERS = len(CONFIGS)
_USUAL_LEVERAGE = 0.35  # past it a forecast shrinks; higher trusts unfamiliar features more
_NOISE_MEMORY = 30.0  # ticks; higher discounts a burst less, and for longer
_DIVERGED = 1e9  # a value past this restarts its learner; no sum of clipped changes is near it


class Learners(NamedTuple):
    """One learner for each signal, all with the same configuration."""

    config: LearnerConfig
    bank: Bank
    covariances: Array
    squares: Array  # (signals, features): running mean squares
    noise: Array  # (signals,): the recent mean square of the standardised change


def discounts_of(config: LearnerConfig, max_steps: float) -> Array:
    """One of each conjugate pair, rounded as the learner holds them."""
    return spread_discounts(min(max_steps, config.max_ticks), config.pairs).astype(np.complex64)


def new_learners(config: LearnerConfig, max_steps: float, n_signals: int) -> Learners:
    if config.max_ticks == np.inf:  # it must remember a few of its longest returns
        config = config._replace(memory=max(config.memory, 2.0 * max_steps))
    n, discounts = config.n_features, discounts_of(config, max_steps)
    return Learners(
        config,
        allocate(n, 1, discounts, config.trace_decay, count=n_signals, bootstrap=config.bootstrap),
        new_covariances(n_signals, whole_lines(n, np.float32), config.ridge, np.float32),
        np.zeros((n_signals, n)),
        np.ones(n_signals),
    )


@inline_kernel
def learn(
    learners: Learners, s: int, x: Array, count: int, fault: float, work: Array, values: Array
) -> float:
    """One tick of signal s, with features x. Writes its GVFs to `values`; returns their unit."""
    config, bank, covariance = learners.config, learners.bank, learners.covariances[s]
    padded, learning, leverage = covariance.shape[1], bank.step_size[0] > 0, 0.0
    standardised, gain, zeros = work[0, :padded], work[1, :padded], repeat(work, 0.0)
    store(standardised, padded - width(work), zeros)
    rate = learning / min(count, config.scale_memory)
    _standardise(x, learners.squares[s], rate, config.limit, standardised)
    if learning:
        noise, memory = _update_noise(learners, s, standardised[CHANGE], fault), config.memory
        leverage = update_gain(covariance, standardised, gain, noise, memory, config.ridge, count)
    else:
        for i in range(0, padded, width(work)):
            store(gain, i, zeros)
    single.step(bank, s, standardised, gain, standardised[CHANGE])

    by_gvf, sizes = bank.by_gvf[s], repeat(bank.by_gvf, 0.0)
    for k in range(0, config.pairs, width(by_gvf)):
        sizes = sizes + abs(load(by_gvf, PREDICTION, k))
    if not summed(sizes) < _DIVERGED:
        forget(bank, s)
    for k in range(0, config.pairs, width(by_gvf)):
        store(values, 2 * k, load(by_gvf, PREDICTION, k))
    return float(familiarity(leverage) * np.sqrt(learners.squares[s, CHANGE]))


@inline_kernel
def familiarity(leverage: float) -> float:
    """Features unlike any before have a leverage near 1, and their forecasts are unreliable."""
    return min((1 - leverage) / (1 - _USUAL_LEVERAGE), 1.0) ** 2


@inline_kernel
def cut_traces(bank: Bank, m: int) -> None:
    """Learn nothing from the transition into learner m's next step."""
    for i in range(bank.gain.shape[1]):
        bank.gain[m, i] = 0
    _shrink_traces(bank, m, 0.0)


@inline_kernel
def _standardise(x: Array, squares: Array, rate: float, limit: float, standardised: Array) -> None:
    """Divide each feature by its running root mean square, which moves at `rate`, and clip."""
    for i in range(0, squares.size, width(squares)):
        feature, square = load(x, i), load(squares, i)
        square = square + (feature * feature + repeat(x, NEGLIGIBLE**2) - square) * rate
        store(squares, i, square)
        size = square_root(square + repeat(x, NEGLIGIBLE))
        store(standardised, i, clipped(feature / size, limit))


@inline_kernel
def _update_noise(learners: Learners, s: int, change: float, fault: float) -> float:
    """This tick's noise. A burst also discounts the calm ticks whose returns it falls in."""
    config, before = learners.config, learners.noise[s]
    now = config.noise_floor + (1 - config.noise_floor) * change**2
    noise: float = max(before + (now - before) / _NOISE_MEMORY, config.fault_downweight * fault)
    if noise > 1.1 * before:
        _shrink_traces(learners.bank, s, 1.1 * before / noise)
    learners.noise[s] = noise
    return noise


@inline_kernel
def _shrink_traces(bank: Bank, m: int, factor: float) -> None:
    for d in range(bank.by_discount.shape[2]):
        bank.by_discount[m, CARRY, d] *= factor
