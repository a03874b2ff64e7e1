"""The three views of a recording from which the i-vector model listens.

Each errs on different voices and channels, so together they beat one larger system.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.features.mfcc import Mfcc, cosine_basis, deltas, loud_frames

FRONT_END = "mfcc-three-streams-1"
_MFCC = Mfcc(bands=48, window=400, low_hz=60, high_hz=7000)
_WITHIN_DB = 40
# Frames in this lowest share of the span from the noise floor to the peaks are left out too.
_NEAR_NOISE = 0.15


@dataclass(frozen=True)
class Stream:
    name: str
    bands: int
    cepstra: int
    slopes: int
    centred: bool
    """Whether every cepstrum loses its mean over the recording, or only c0, the level."""

    @property
    def width(self) -> int:
        return self.cepstra + self.slopes

    def frames(self, log_bands: Floats, keep: NDArray[np.bool_]) -> Floats:
        cepstra = log_bands[:, : self.bands] @ cosine_basis(self.bands, self.cepstra)
        frames = np.hstack([cepstra, deltas(cepstra[:, : self.slopes])])[keep]
        levels = frames[:, : self.cepstra if self.centred else 1]
        levels -= levels.mean(axis=0)
        return frames


STREAMS = (
    Stream("wide", bands=48, cepstra=20, slopes=20, centred=True),
    Stream("telephone", bands=36, cepstra=20, slopes=20, centred=True),
    Stream("fine", bands=48, cepstra=40, slopes=12, centred=False),
)


def stream_frames(samples: Floats) -> list[Floats]:
    """The frames of speech in each stream."""
    log_bands, energies = _MFCC.log_bands(samples)
    floor, peak = np.percentile(energies, [5, 95])
    above_noise = energies >= min(floor ** (1 - _NEAR_NOISE) * peak**_NEAR_NOISE, peak)
    keep = loud_frames(energies, _WITHIN_DB) & above_noise
    return [stream.frames(log_bands, keep) for stream in STREAMS]
