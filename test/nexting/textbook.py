"""TD methods as the textbooks give them: float64, one trace per GVF, nothing shared or deferred."""

import numpy as np


def textbook(method, x, cumulants, discounts, lam, alpha, ratios=None, gains=None, beta=None):
    """Predictions (steps, cumulants, discounts) and the last weights. Discounts come per step."""
    shape = (cumulants.shape[1], discounts.shape[1], x.shape[1])
    w, e, h = np.zeros((3, *shape), discounts.dtype)
    ratios = np.ones(discounts.shape) if ratios is None else ratios
    gains = x if gains is None else gains
    old, predictions = np.zeros(shape[:2]), [w @ x[0]]
    for t in range(1, len(x)):
        value, next_value = w @ x[t - 1], w @ x[t]
        delta = (cumulants[t][:, None] + discounts[t] * next_value - value)[..., None]
        carry, gain = (discounts[t - 1] * lam)[:, None], gains[t - 1]
        if method == "true_online":
            e = carry * e + (1 - alpha * carry * (e @ x[t - 1])[..., None]) * gain
            moved = (value - old)[..., None]
            w, old = w + alpha * (delta + moved) * e - alpha * moved * gain, next_value
        else:
            e = ratios[t][:, None] * (carry * e + gain)
            w = w + alpha * delta * e
        if method == "gtd":
            w -= alpha * (discounts[t] * (1 - lam) * (e * h).sum(axis=2))[..., None] * x[t]
            h = h + beta * (delta * e - (h @ x[t - 1])[..., None] * x[t - 1])
        predictions.append(w @ x[t])
    return np.array(predictions), w
