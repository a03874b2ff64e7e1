"""Live audio, in frames of any length, as mono 16 kHz samples."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxveil._util.arrays import Floats
from voxveil.audio.decode import Downmix, Resampler, as_floats, check_shape
from voxveil.errors import InvalidInputError

Frame: TypeAlias = bytes | bytearray | memoryview | ArrayLike
"""Little-endian 16-bit PCM, cut anywhere, or an array of integers or floats."""


class FrameConverter:
    """Keeps what falls between two frames: half a sample, and the resampler's state.

    Channels are interleaved, or are the columns of an array. A refused frame changes nothing.
    """

    def __init__(self, rate: int, channels: int = 1) -> None:
        if not isinstance(channels, int | np.integer) or channels < 1:
            raise InvalidInputError(f"`channels` must be 1 or more, not {channels!r}.")
        check_shape(rate, channels)
        self._channels = int(channels)
        self._odd_bytes = b""
        self._downmix, self._resampler = Downmix(), Resampler(int(rate))

    def add(self, frame: Frame) -> Floats:
        """The samples that this frame completes, which may be none."""
        return self._downmix(self.add_unmixed(frame))

    def finish(self) -> Floats:
        """The few samples that the resampler still holds. Call it once, after the last frame."""
        return self._downmix(self._resampler.finish())

    def add_unmixed(self, frame: Frame) -> Floats:
        """As `add`, with a column for each channel."""
        columns = self._columns(frame)
        # Callers reuse their buffers.
        return self._resampler.add(np.array(as_floats(columns)))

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
