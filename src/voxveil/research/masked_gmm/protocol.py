"""Masked GMM-UBM scoring, on arrays. The letters in the comments are the paper's.

The server's steps are the same in every form. They differ in what the device sends.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError
from voxveil.models.gmm import Gmm
from voxveil.research.masked_gmm.arithmetic import Arithmetic, Masked, Reals, Ring
from voxveil.research.masked_gmm.linear import CompactLift, WholeLift, log_sum_exp
from voxveil.research.randomness import Randomness


@dataclass(frozen=True)
class Form:
    """Which of the repairs are made. The defaults make all of them."""

    arithmetic: Arithmetic = field(default_factory=Ring)
    compact: bool = True
    """Leave out the lifted entries whose weight is always zero."""
    score_only: bool = True
    """Corrections reveal the score alone, instead of every component's term in every frame."""
    score_bound: float = 20.0
    """No honest score is larger. Masks that do not cancel give far larger ones."""


REPAIRED_FORM = Form()
EXACT_FORM = Form(score_only=False)
PUBLISHED_FORM = Form(Reals(), compact=False, score_only=False, score_bound=np.inf)


class Credential(NamedTuple):
    """The device keeps both; the server gets `masked_model`."""

    masks: Masked  # z
    masked_model: Masked  # w′ = w + z


class Attempt(NamedTuple):
    """All that the server sees of one login."""

    frames: Masked  # t′, L×T
    speaker_corrections: Masked  # c, M×T
    ubm_corrections: Masked  # e, M×T
    totals: Masked  # A and B


class MaskedScoring:
    """Both parties' steps, for one background model and one form."""

    def __init__(self, ubm: Gmm, form: Form = REPAIRED_FORM) -> None:
        self.form = form
        self.lift = CompactLift(ubm) if form.compact else WholeLift(ubm)
        self._numbers = form.arithmetic
        self.ubm = self._numbers.encode(self.lift.weights(ubm))  # u

    def enroll(self, speaker: Gmm) -> Credential:
        model = self._numbers.encode(self.lift.weights(speaker))
        masks = self._numbers.masks(Randomness(), *model.shape)
        return Credential(masks, model + masks)

    def attempt(self, credential: Credential, frames: Floats) -> Attempt:
        """The device's message for T×D frames."""
        return self.attempt_and_masks(credential, frames)[0]

    def attempt_and_masks(self, credential: Credential, frames: Floats) -> tuple[Attempt, Masked]:
        """The message, and the columns (r, −b) whose products with (u, 1) are the UBM's terms."""
        if frames.ndim != 2 or frames.shape[1] != self.lift.dimension or not len(frames):
            raise InvalidInputError(f"A login needs frames of {self.lift.dimension} features.")
        numbers, random = self._numbers, Randomness()
        lifted = self.lift.frames(frames)
        plain = numbers.encode(lifted)  # t
        frame_masks = numbers.masks(random, *plain.shape)  # r
        masked = plain + frame_masks

        speaker_terms = numbers.decode(credential.masked_model - credential.masks) @ lifted
        ubm_terms = numbers.decode(self.ubm) @ lifted
        numbers.check(speaker_terms)
        numbers.check(ubm_terms)

        if self.form.score_only:
            # Everything cancels but the offsets, and the score travels in their total.
            speaker_noise = numbers.products(credential.masked_model, masked)
            ubm_noise = numbers.products(self.ubm, masked)
            evidence = (log_sum_exp(speaker_terms) - log_sum_exp(ubm_terms)).sum()
        else:
            speaker_noise = numbers.products(credential.masks, plain)
            speaker_noise += numbers.products(credential.masked_model, frame_masks)
            ubm_noise = numbers.products(self.ubm, frame_masks)
            evidence = 0.0

        speaker_offsets = numbers.offsets(random, speaker_noise)  # a
        ubm_offsets = numbers.offsets(random, ubm_noise)  # b
        speaker_noise -= speaker_offsets
        ubm_noise -= ubm_offsets
        totals = np.array([speaker_offsets.sum(), ubm_offsets.sum()])
        totals -= numbers.encode(np.array([evidence, 0.0]), 2)
        attempt = Attempt(masked, speaker_noise, ubm_noise, totals)
        return attempt, np.vstack([frame_masks, -ubm_offsets])

    def terms(self, masked_model: Masked, attempt: Attempt) -> tuple[Masked, Masked]:
        """S and U: what is left to the server once it has applied the corrections."""
        speaker = self._numbers.products(masked_model, attempt.frames)
        ubm = self._numbers.products(self.ubm, attempt.frames)
        with np.errstate(all="ignore"):
            speaker -= attempt.speaker_corrections
            ubm -= attempt.ubm_corrections
        return speaker, ubm

    def score(self, masked_model: Masked, attempt: Attempt) -> float:
        """The server's log-likelihood ratio per frame."""
        speaker, ubm = map(
            self._numbers.log_likelihood, self.terms(masked_model, attempt), attempt.totals
        )
        return (speaker - ubm) / int(attempt.frames.shape[1])

    def accepts(self, score: float, threshold: float) -> bool:
        return score >= threshold and abs(score) < self.form.score_bound
