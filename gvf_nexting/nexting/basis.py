"""The linear map from GVFs at a few discounts to outcomes at any horizon and to any other GVF.

After Jacobsen, Liu, Shariff, White and White, "A Value Function Basis for Nexting and Multi-step
Prediction". A GVF is the inner product of the future with the sequence 1, γ, γ², …, so several
of them give the projection of the future onto the span of those sequences.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.nexting.checks import as_number, as_vector

MAX_DISCOUNTS = 2000
_HEADROOM = 1.5  # times the longest horizon, as a basis fades near its end; higher is coarser


class DiscountBasis:
    """Weights over the GVFs `values[i] = Σ_j discounts[i]**j · y[t + 1 + j]`.

    Give complex discounts in conjugate pairs; `weights @ values` is then real up to rounding.
    """

    def __init__(self, discounts: ArrayLike, ridge: float = 1e-6) -> None:
        self.discounts = checked_discounts(discounts)
        if not 1 <= len(self.discounts) <= MAX_DISCOUNTS:
            raise NextingError(
                f"a basis needs 1 to {MAX_DISCOUNTS} discounts, not {len(self.discounts)}"
            )
        self.ridge = as_number("ridge", ridge)
        # The Gram matrix is usually singular to working precision, so it is never inverted.
        spectrum, self._modes = np.linalg.eigh(self._overlap(self.discounts))
        spectrum = np.maximum(spectrum, 0) + self.ridge
        resolved = spectrum > 4 * np.finfo(float).eps * spectrum[-1]
        self._inverse_spectrum = resolved / np.where(resolved, spectrum, 1)

    @classmethod
    def for_horizon(cls, steps: float, pairs: int = 24, ridge: float = 1e-6) -> "DiscountBasis":
        """The basis of `spread_discounts`, followed by their conjugates."""
        upper = spread_discounts(steps, pairs)
        return cls(np.concatenate([upper, upper.conj()]), ridge)

    def outcome_weights(self, horizons: ArrayLike) -> Array:
        """(horizons, discounts): `weights @ values` estimates `y[t + n]`, for n in steps."""
        whole, part = np.divmod(_checked_steps(horizons, least=1)[:, None], 1)
        poles = self.discounts.conj()
        return self._solve(poles ** (whole - 1) * (1 - part + part * poles))

    def sum_weights(self, horizons: ArrayLike) -> Array:
        """(horizons, discounts): `weights @ values` estimates `y[t + 1] + … + y[t + n]`."""
        whole, part = np.divmod(_checked_steps(horizons, least=0)[:, None], 1)
        poles = self.discounts.conj()
        return self._solve((1 - poles**whole) / (1 - poles) + part * poles**whole)

    def value_weights(self, discounts: ArrayLike) -> Array:
        """(asked, discounts): `weights @ values` estimates the GVFs of the discounts asked for."""
        return self._solve(self._overlap(checked_discounts(discounts)))

    def outcome_residual(self, horizons: ArrayLike) -> Floats:
        """Per whole horizon, the worst error of the basis itself on a future of unit norm."""
        steps = _checked_steps(horizons, least=1)
        if (steps % 1).any():
            raise NextingError(f"a residual needs whole numbers of steps, not {steps.tolist()}")
        overlap = self.discounts.conj() ** (steps[:, None] - 1)
        return self._residual(np.ones(len(steps)), overlap)

    def value_residual(self, discounts: ArrayLike) -> Floats:
        """Per discount asked for, the worst error of the basis itself on a future of unit norm."""
        asked = checked_discounts(discounts)
        return self._residual(1 / (1 - np.abs(asked) ** 2), self._overlap(asked))

    def error_bound(self, weights: ArrayLike, errors: ArrayLike) -> Floats:
        """How far `weights @ values` can move if `values[i]` is off by at most `errors[i]`.

        The paper's section 4.2, with the absolute values that it drops: `Σ |weight_i| · ε_i`.
        """
        sizes = np.abs(self._per_discount(errors, "errors"))
        return np.asarray(np.abs(self._per_discount(weights, "weights")) @ sizes)

    def error_variance(self, weights: ArrayLike, covariance: ArrayLike) -> Floats:
        """The variance of `weights @ returns`, from the returns' covariance (section 4.1)."""
        rows = self._per_discount(weights, "weights")
        spread = rows @ self._per_discount(covariance, "covariance")
        return np.asarray((spread * rows.conj()).sum(axis=-1).real)

    def _overlap(self, discounts: Array) -> Array:
        return np.asarray(1 / (1 - np.outer(discounts, self.discounts.conj())))

    def _solve(self, overlap: Array) -> Array:
        """overlap · (K + ridge·I)⁻¹"""
        return np.asarray((overlap @ self._modes * self._inverse_spectrum) @ self._modes.conj().T)

    def _residual(self, squared_norm: Array, overlap: Array) -> Floats:
        """The distance from a question to its image in the basis, given their inner products."""
        energy = np.abs(overlap @ self._modes) ** 2 * self._inverse_spectrum
        captured = energy @ (1 + self.ridge * self._inverse_spectrum)
        return np.asarray(np.sqrt(np.maximum(squared_norm - captured, 0)))

    def _per_discount(self, values: ArrayLike, name: str) -> Array:
        array = np.asarray(values)
        if array.shape[-1:] != self.discounts.shape:
            raise NextingError(
                f"{name} needs one entry for each of the {len(self.discounts)} discounts, "
                f"but has shape {array.shape}"
            )
        return array


def spread_discounts(steps: float, pairs: int, overlap: float = 1.25) -> Array:
    """Complex discounts that follow every oscillation for as many cycles as their number allows.

    Discounts Δ radians apart tell oscillations apart for 2π/Δ steps. So they are spaced to reach
    past `steps` at low frequencies, and a constant number of cycles at higher ones, up to π. Each
    decays at `overlap` times the spacing, so that neighbours leave no frequency between them out.
    """
    if not 1 <= steps < math.inf or pairs < 2:
        raise NextingError(
            f"a basis needs 1 or more steps and 2 or more pairs, not {steps} and {pairs}"
        )
    reach = max(_HEADROOM * steps, 2.001 * pairs)  # any shorter, and even spacing would pass π
    low, high = 1e-3, 1e6
    for _ in range(60):  # bisect for the number of cycles at which the frequencies end at π
        cycles = math.sqrt(low * high)
        ends_past_pi = cycles * math.asinh(reach / (2 * cycles)) < pairs
        low, high = (cycles, high) if ends_past_pi else (low, cycles)
    position = (np.arange(pairs) + 0.5) / cycles
    frequency = 2 * np.pi / reach * cycles * np.sinh(position)
    spacing = 2 * np.pi / reach * np.cosh(position)
    return np.asarray(np.exp(-overlap * spacing + 1j * frequency))


def checked_discounts(discounts: ArrayLike) -> Array:
    """A copy as a flat array, real if every discount is."""
    array = as_vector("discounts", discounts, np.complex128)
    if not (np.abs(array) < 1).all():
        culprit = np.real_if_close(array[~(np.abs(array) < 1)][0])
        raise NextingError(f"a discount must be smaller than 1 in magnitude, not {culprit}")
    return array if array.imag.any() else array.real.copy()


def _checked_steps(horizons: ArrayLike, least: int) -> Array:
    steps = as_vector("horizons", horizons)
    if not (np.isfinite(steps) & (steps >= least)).all():
        raise NextingError(f"horizons count steps, {least} or more each; got {steps.tolist()}")
    return steps
