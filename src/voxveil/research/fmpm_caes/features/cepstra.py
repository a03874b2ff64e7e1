"""The framing and the last steps that the four FMPM features share."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.features.mfcc import HOP, cosine_basis

FRAME = 2 * HOP
CEPSTRA = 12
PRE_EMPHASIS = 0.97
# Far below one step of 16-bit audio. It keeps digital silence finite.
POWER_FLOOR = 1e-16


def frame_count(samples: Floats) -> int:
    return len(samples) // HOP - 1


def emphasised(samples: Floats) -> Floats:
    result = samples.astype(np.float32)
    result[1:] -= PRE_EMPHASIS * result[:-1]
    return result


def integrate_frames(envelope: Floats, hop: int, frames: int) -> Floats:
    """Hamming-weighted means over two hops, for an envelope with `hop` points every 10 ms."""
    window = np.hamming(2 * hop).astype(envelope.dtype)
    window /= window.sum()
    hops = envelope[: (frames + 1) * hop].reshape(frames + 1, hop)
    return hops[:-1] @ window[:hop] + hops[1:] @ window[hop:]


def cepstra(compressed_bands: Floats) -> Floats:
    """Coefficients 1 to 12 of each row. The one left out is the loudness."""
    return (compressed_bands @ cosine_basis(compressed_bands.shape[1], CEPSTRA + 1)[:, 1:]).astype(
        np.float32
    )


def log_cepstra(band_powers: Floats) -> Floats:
    return cepstra(np.log(band_powers + POWER_FLOOR))
