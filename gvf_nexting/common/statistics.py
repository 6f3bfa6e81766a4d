"""Ratios and their means, with NaN for what could not be measured."""

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Floats


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where `bottom` is not positive."""
    with np.errstate(all="ignore"):
        return np.where(bottom > 0, top / bottom, np.nan)


def geometric_mean(ratios: ArrayLike) -> Floats:
    """Over the last axis, leaving out NaN. The mean of nothing is NaN."""
    logs = np.log(np.maximum(ratios, 1e-12))  # one exact signal must not zero the mean
    return np.exp(ratio(np.nansum(logs, axis=-1), np.sum(~np.isnan(logs), axis=-1)))
