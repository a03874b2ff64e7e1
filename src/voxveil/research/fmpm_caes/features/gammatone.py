"""Fourth-order gammatone filters, described by their frequency response."""

import numpy as np

from voxveil._util.arrays import Floats

# Glasberg and Moore: a filter at f hertz is (f + _ERB_OFFSET) / _EAR_Q hertz wide.
_EAR_Q = 9.26449
_ERB_OFFSET = 24.7 * _EAR_Q


def erb_centres(low: float, high: float, count: int) -> Floats:
    return np.geomspace(low + _ERB_OFFSET, high + _ERB_OFFSET, count) - _ERB_OFFSET


def gammatone_gain(centre: float, hertz: Floats) -> Floats:
    """The magnitude of the response, which is one at the centre."""
    bandwidth = 1.019 * (centre + _ERB_OFFSET) / _EAR_Q
    return np.asarray(1 / (1 + ((hertz - centre) / bandwidth) ** 2) ** 2)
