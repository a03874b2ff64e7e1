"""Live audio, in frames of any length, as mono 16 kHz samples."""

import numbers
from typing import Any, TypeAlias

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, _as_floats, _as_frame, _check_shape, _Downmix
from voxveil.errors import InvalidInputError

Frame: TypeAlias = bytes | bytearray | memoryview | ArrayLike
"""Little-endian 16-bit PCM, cut anywhere, or an array of integers or floats."""


class FrameConverter:
    """Keeps what falls between two frames: half a sample, and the resampler's state.

    Channels are interleaved, or are the columns of an array. A refused frame changes nothing.
    """

    def __init__(self, rate: int, channels: int = 1) -> None:
        if not isinstance(channels, numbers.Integral) or channels < 1:
            raise InvalidInputError(f"`channels` must be 1 or more, not {channels!r}.")
        _check_shape(rate, channels)
        self._rate, self._channels = int(rate), int(channels)
        self._odd_bytes = b""
        self._downmix = _Downmix()
        self._resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)

    def add(self, frame: Frame) -> Floats:
        """The samples that this frame completes, which may be none."""
        columns = self._columns(frame)
        if not len(columns):
            return np.zeros(0, np.float32)
        mono = self._downmix(_as_floats(columns))
        if self._rate == SAMPLE_RATE:
            return mono.copy()  # callers reuse their buffers
        return self._resample(_as_frame(mono, self._rate))

    def finish(self) -> Floats:
        """The few samples that the resampler still holds. Call it once, after the last frame."""
        return self._resample(None)

    def _resample(self, frame: av.AudioFrame | None) -> Floats:
        converted = [each.to_ndarray()[0] for each in self._resampler.resample(frame)]
        return np.concatenate([np.zeros(0, np.float32), *converted])

    def _columns(self, frame: Frame) -> NDArray[Any]:
        if isinstance(frame, bytes | bytearray | memoryview) and memoryview(frame).itemsize == 1:
            data = self._odd_bytes + bytes(frame)
            whole = len(data) - len(data) % (2 * self._channels)
            self._odd_bytes = data[whole:]
            return np.frombuffer(data, "<i2", whole // 2).reshape(-1, self._channels)
        problem = "A frame must be 16-bit PCM bytes or an array of numbers"
        try:
            array = np.asarray(frame)
        except ValueError as error:
            raise InvalidInputError(f"{problem}, with rows of one length.") from error
        if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
            raise InvalidInputError(f"{problem}, not {type(frame).__name__}.")
        if array.ndim == 1 and not len(array) % self._channels:
            return array.reshape(-1, self._channels)
        if array.ndim == 2 and self._channels in array.shape:
            return array if array.shape[1] == self._channels else array.T
        raise InvalidInputError(
            f"A frame of shape {array.shape} does not fit channels={self._channels}."
        )
