"""The two number systems that masks can live in: the paper's reals, and an exact ring."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError, ProtocolError
from voxveil.research.masked_gmm.linear import log_sum_exp, log_sum_exp_of_gaps
from voxveil.research.randomness import Randomness

Masked = NDArray[Any]
"""Numbers of one arithmetic: float64, or uint64 that wraps."""


class Arithmetic(Protocol):
    @property
    def dtype(self) -> str: ...

    def encode(self, values: Floats, degree: int = 1) -> Masked:
        """`degree` is 2 for a value that will meet products of two encoded ones."""

    def decode(self, values: Masked, degree: int = 1) -> Floats: ...

    def masks(self, random: Randomness, *shape: int) -> Masked: ...

    def offsets(self, random: Randomness, noise: Masked) -> Masked:
        """One offset a frame, large enough to cover that frame's column of `noise`."""

    def products(self, weights: Masked, frames: Masked) -> Masked:
        """M×L times L×T."""

    def check(self, terms: Floats) -> None:
        """Refuse plain terms that this arithmetic would get wrong."""

    def log_likelihood(self, terms: Masked, offset_total: Masked) -> float:
        """The log-likelihood of all frames, from terms that each carry their frame's offset."""


class Reals:
    """Masks of six digits before the point, in float64. Rounding costs about 0.01 of score."""

    dtype = "<f8"

    def encode(self, values: Floats, degree: int = 1) -> Masked:
        return values

    def decode(self, values: Masked, degree: int = 1) -> Floats:
        return values

    def masks(self, random: Randomness, *shape: int) -> Masked:
        return 1e5 + 9e5 * random.uniform(*shape)

    def offsets(self, random: Randomness, noise: Masked) -> Masked:
        above_noise = 10.0 ** math.ceil(math.log10(np.abs(noise).max()))
        return above_noise * (1 + random.uniform(noise.shape[1]))

    def products(self, weights: Masked, frames: Masked) -> Masked:
        with np.errstate(all="ignore"):
            return np.asarray(weights @ frames)

    def check(self, terms: Floats) -> None:
        _require_below(terms, 1e12)

    def log_likelihood(self, terms: Masked, offset_total: Masked) -> float:
        with np.errstate(all="ignore"):
            return float(log_sum_exp(terms).sum() - offset_total)


class Ring:
    """Fixed point modulo 2⁶⁴, where a uniform mask hides perfectly and cancels exactly."""

    dtype = "<u8"

    def __init__(self, fraction_bits: int = 20) -> None:
        self._scale = 2.0**fraction_bits
        self._range = 2.0**63 / self._scale**2

    def encode(self, values: Floats, degree: int = 1) -> Masked:
        _require_below(values, 2.0**63 / self._scale**degree)
        return np.asarray(np.rint(values * self._scale**degree), np.int64).view(np.uint64)

    def decode(self, values: Masked, degree: int = 1) -> Floats:
        return values.view(np.int64) * self._scale**-degree

    def masks(self, random: Randomness, *shape: int) -> Masked:
        return random.words(*shape)

    def offsets(self, random: Randomness, noise: Masked) -> Masked:
        return random.words(noise.shape[1])

    def products(self, weights: Masked, frames: Masked) -> Masked:
        # BLAS has no integers, and einsum's loop is quicker than matmul's.
        return np.asarray(np.einsum("ml,lt->mt", weights, frames))

    def check(self, terms: Floats) -> None:
        _require_below(terms, self._range / 8)
        _require_below(terms.max(axis=0).sum(), self._range / 4)

    def log_likelihood(self, terms: Masked, offset_total: Masked) -> float:
        # Offsets cancel in differences, so each frame's largest term can be found and set aside.
        differences = (terms - terms[0]).view(np.int64)
        anchors = terms[0] + differences.max(axis=0).view(np.uint64)
        gaps = terms - anchors
        anchor_total = self.decode(anchors.sum(keepdims=True) - offset_total, 2)[0]
        plain_gaps = self.decode(gaps, 2)
        if plain_gaps.max() > 0 or plain_gaps.min() < -self._range / 2:
            raise ProtocolError("The masks do not cancel: the credential is not this user's.")
        return float(anchor_total + log_sum_exp_of_gaps(plain_gaps).sum())


def _require_below(values: Floats, limit: float) -> None:
    if not max(values.max(), -values.min()) < limit:
        raise InvalidInputError("The features or the model are too large to be masked exactly.")
