"""Textbook TD(λ) in plain Numba and NumPy, for horde.py. Each returns a function that runs it."""

import numba
import numpy as np
from scipy.linalg.blas import sger

NEGLIGIBLE_TRACE = np.finfo(np.float32).eps / 64  # where Horde drops one


@numba.njit(fastmath=True, cache=True)
def _by_gvf(w, e, gammas, lam, alpha, x, cumulants, out):
    for t in range(1, len(x)):
        before, now = x[t - 1], x[t]
        for c in range(w.shape[0]):
            for d in range(w.shape[1]):
                weights, trace, value = w[c, d], e[c, d], np.float32(0)
                for i in range(now.size):
                    value += weights[i] * now[i]
                change = alpha * (cumulants[t, c] + gammas[d] * value - out[t - 1, c, d])
                decay, value = gammas[d] * lam, np.float32(0)
                for i in range(now.size):
                    trace[i] = decay * trace[i] + before[i]
                    weights[i] += change * trace[i]
                    value += weights[i] * now[i]
                out[t, c, d] = value


@numba.njit(fastmath=True, cache=True)
def _by_feature(w, e, gammas, lam, alpha, x, cumulants, out):
    decays, change = gammas * lam, np.empty_like(gammas)
    for t in range(1, len(x)):
        values, last = out[t], out[t - 1]
        change[:] = 0
        for i in range(len(w)):
            now = x[t, i]
            for g in range(change.size):
                change[g] += w[i, g] * now
        for g in range(change.size):
            change[g] = alpha * (cumulants[t, g] + gammas[g] * change[g] - last[g])
        values[:] = 0
        for i in range(len(w)):
            before, now = x[t - 1, i], x[t, i]
            for g in range(change.size):
                e[i, g] = decays[g] * e[i, g] + before
                w[i, g] += change[g] * e[i, g]
                values[g] += w[i, g] * now


@numba.njit(fastmath=True, cache=True)
def _by_discount(w, e, gammas, lam, alpha, x, cumulants, out):
    values, change = np.empty((2, w.shape[2]), np.float32)
    for t in range(1, len(x)):
        for d in range(len(w)):
            values[:] = 0
            for i in range(w.shape[1]):
                now = x[t, i]
                if now:
                    for c in range(values.size):
                        values[c] += w[d, i, c] * now
            for c in range(values.size):
                change[c] = alpha * (cumulants[t, c] + gammas[d] * values[c] - out[t - 1, d, c])
            overlap = np.float32(0)
            for i in range(w.shape[1]):
                trace = gammas[d] * lam * e[d, i] + x[t - 1, i]
                e[d, i] = trace if abs(trace) > NEGLIGIBLE_TRACE else 0
                if e[d, i]:
                    overlap += trace * x[t, i]
                    for c in range(values.size):
                        w[d, i, c] += change[c] * trace
            for c in range(values.size):
                out[t, d, c] = values[c] + change[c] * overlap


def shared_loop(case):
    """Horde's savings in plain loops: a trace per discount, and no work on zeros."""
    n_cumulants, n_discounts = case.shape
    w = np.zeros((n_discounts, case.x.shape[1], n_cumulants), np.float32)
    e = np.zeros(w.shape[:2], np.float32)
    scalars = np.float32(case.trace_decay), np.float32(case.step_size)

    def run(steps):
        out = np.zeros((steps, n_discounts, n_cumulants), np.float32)
        _by_discount(w, e, case.discounts, *scalars, case.x[:steps], case.cumulants, out)
        return out.transpose(0, 2, 1)

    return run


def plain_loop(case):
    """A fastmath loop over GVFs, each with its own weights and trace."""
    w, e = np.zeros((2, *case.shape, case.x.shape[1]), np.float32)
    scalars = np.float32(case.trace_decay), np.float32(case.step_size)

    def run(steps):
        out = np.zeros((steps, *case.shape), np.float32)
        _by_gvf(w, e, case.discounts, *scalars, case.x[:steps], case.cumulants, out)
        return out

    return run


def transposed_loop(case):
    """The same with the GVFs innermost, which vectorises well where features are few."""
    n_cumulants, n_discounts = case.shape
    w, e = np.zeros((2, case.x.shape[1], n_cumulants * n_discounts), np.float32)
    gammas, cumulants = np.tile(case.discounts, n_cumulants), case.cumulants.repeat(n_discounts, 1)
    scalars = np.float32(case.trace_decay), np.float32(case.step_size)

    def run(steps):
        out = np.zeros((steps, gammas.size), np.float32)
        _by_feature(w, e, gammas, *scalars, case.x[:steps], cumulants, out)
        return out.reshape(steps, *case.shape)

    return run


def numpy_blas(case):
    """One trace per discount, rank-one updates in place, and one product with w a step."""
    n_cumulants, n_discounts = case.shape
    w = np.zeros((n_discounts, case.x.shape[1], n_cumulants), np.float32)
    e = np.zeros((n_discounts, case.x.shape[1]), np.float32)
    gammas = case.discounts[:, None]
    decays = gammas * np.float32(case.trace_decay)

    def run(steps):
        out = np.zeros((steps, n_discounts, n_cumulants), np.float32)
        for t in range(1, steps):
            x = case.x[t]
            values = x @ w if case.active is None else w.take(case.active[t], axis=1).sum(axis=1)
            change = case.step_size * (case.cumulants[t] + gammas * values - out[t - 1])
            e[:] = decays * e + case.x[t - 1]
            if w.size < 50_000:
                w[:] += e[:, :, None] * change[:, None]
            else:
                for d in range(n_discounts):
                    sger(1.0, change[d], e[d], a=w[d].T, overwrite_a=True)
            out[t] = values + change * (e @ x)[:, None]
        return out.transpose(0, 2, 1)

    return run
