"""Whether protected templates of one person can be told from those of two people."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from voxveil._util.arrays import Floats, Integers
from voxveil.lab.contract import Check, Voices
from voxveil.lab.leaks.views import View, likeness, with_leak

_SHUFFLES = 200
_LEAST_LIMIT = 0.1


def unlinkability(mated: ArrayLike, non_mated: ArrayLike) -> float:
    """D_sys of Gomez-Barrero et al. (2018) with equal priors: 0 is unlinkable, 1 fully linkable.

    With LR(s) = p(s|mated) / p(s|non-mated), it is the mean over mated scores of
    max(0, (LR - 1) / (LR + 1)). The densities are histograms.
    """
    bins, count = _binned(mated, non_mated)
    return _d_sys(bins, count)


def linking_check(
    attack: str,
    mated: ArrayLike,
    non_mated: ArrayLike,
    control: tuple[ArrayLike, ArrayLike] | None,
    variant: str = "",
) -> Check:
    """Judge an attack's scores for pairs of one person and of two, and the same for a control."""
    bins, count = _binned(mated, non_mated)
    # Few pairs give a D_sys above zero by luck. Shuffled labels show how far above.
    rng = np.random.default_rng(0)
    luck = np.array([_d_sys(rng.permutation(bins), count) for _ in range(_SHUFFLES)])
    limit = float(np.clip(luck.mean() + 6 * luck.std(), _LEAST_LIMIT, 0.9))
    measure = _d_sys(bins, count)
    on_control = measure if control is None else unlinkability(*control)
    return Check("linking", attack, measure, on_control, limit, "D_sys", variant, control is None)


def view_linking_check(
    seen: str, views: Sequence[View], voices: Voices, variant: str = ""
) -> Check:
    """The attack that fits any scheme. `views[i]` is from an enrolment of `voices.probes[i]`."""
    attack = (
        f"An attacker compares {seen} from enrolments with different recordings, to tell which "
        "belong to one person."
    )
    scores, control = (
        pair_scores(likeness(each, voices.probes), voices.speakers)
        for each in (views, with_leak(views, voices.probes))
    )
    return linking_check(attack, *scores, control, variant)


def pair_scores(scores: Floats, speakers: Sequence[str]) -> tuple[Floats, Floats]:
    """Split a symmetric matrix of scores into the mated pairs and the non-mated ones."""
    first, second = np.triu_indices(len(speakers), 1)
    labels = np.array(speakers)
    mated = labels[first] == labels[second]
    pairs = scores[first, second]
    return pairs[mated], pairs[~mated]


def _binned(mated: ArrayLike, non_mated: ArrayLike) -> tuple[Integers, int]:
    """Each score's bin, with the mated ones first, and how many those are."""
    count = np.size(mated)
    scores = np.concatenate([np.ravel(mated), np.ravel(non_mated)]).astype(np.float64)
    edges = np.histogram_bin_edges(scores, int(np.clip(np.sqrt(count), 2, 100)))
    return np.digitize(scores, edges[1:-1]), count


def _d_sys(bins: Integers, count: int) -> float:
    mated, non_mated = (
        np.bincount(part, minlength=bins.max() + 1) / len(part) for part in np.split(bins, [count])
    )
    local = (mated - non_mated).clip(min=0) / (mated + non_mated).clip(min=1e-300)
    return float(mated @ local)
