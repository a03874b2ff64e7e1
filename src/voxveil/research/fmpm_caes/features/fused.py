"""FMPM: FDLP, MHEC, PNCC and MFCC side by side, and the variable sliding window over them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil._util.extras import needs_extra
from voxveil.features.mfcc import Mfcc, loud_frames
from voxveil.research.fmpm_caes.features.cepstra import CEPSTRA, FRAME

with needs_extra("research"):
    from scipy.ndimage import uniform_filter1d

from voxveil.research.fmpm_caes.features.fdlp import fdlp
from voxveil.research.fmpm_caes.features.mhec import mhec
from voxveil.research.fmpm_caes.features.pncc import pncc

FEATURES = ("FDLP", "MHEC", "PNCC", "MFCC")
_MFCC = Mfcc(coefficients=CEPSTRA, window=FRAME)
_VARIANCE_FLOOR = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Fused:
    """The 48 cepstra of every frame, and which frames are loud enough to keep."""

    cepstra: Floats
    loud: NDArray[np.bool_]

    @classmethod
    def of(cls, samples: Floats) -> "Fused":
        mel_cepstra, energies = _MFCC.analyse(samples)
        others = [feature(samples)[: len(energies)] for feature in (fdlp, mhec, pncc)]
        # Capping the loudest frames keeps one bang from making all the speech count as silence.
        loud = loud_frames(np.minimum(energies, np.quantile(energies, 0.95)))
        return cls(np.hstack([*others, mel_cepstra]), loud)

    def windowed(self, window: int, centred: bool = True) -> Floats:
        """The loud frames, each followed by its log deviations over `window` centred frames.

        `centred` takes off the recording's mean, which is as much its microphone as its voice.
        """
        values = self.cepstra.astype(np.float64)
        means = uniform_filter1d(values, window, axis=0)[self.loud]
        squares = uniform_filter1d(values**2, window, axis=0)[self.loud]
        variances = (squares - means**2).astype(np.float32)
        kept = self.cepstra[self.loud]
        if centred:
            kept -= kept.mean(axis=0)
        return np.hstack([kept, np.log(variances + _VARIANCE_FLOOR) / 2])


def columns_of(feature: str) -> tuple[int, ...]:
    """Where one feature's cepstra, and then their deviations, lie among the 96 columns."""
    first = FEATURES.index(feature) * CEPSTRA
    starts = (first, first + len(FEATURES) * CEPSTRA)
    return tuple(start + offset for start in starts for offset in range(CEPSTRA))
