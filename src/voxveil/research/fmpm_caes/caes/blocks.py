"""Features as 4×4-byte blocks that carry a watermark.

A block holds eight even 16-bit values: their low bytes, then their high bytes. The lowest bits
of the first eight bytes are therefore free, and take the image's next eight bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.errors import ModelError, ProtocolError
from voxveil.modelfile import ModelFile

Bytes = NDArray[np.uint8]

BLOCK = 16
WATERMARK_SIDE = 32
_VALUES = BLOCK // 2
_STEPS_A_UNIT = 512


def default_watermark() -> Bytes:
    """The letter V."""
    rows, columns = np.indices((WATERMARK_SIDE, WATERMARK_SIDE))
    return np.asarray(np.abs(np.abs(columns - 15.5) - (31 - rows) * 0.42) < 3, np.uint8)


def watermark_of(model: ModelFile) -> Bytes:
    """The image that the model was trained with, or else the default."""
    image: NDArray[Any] = model.arrays.get("watermark", default_watermark())
    if image.shape != (WATERMARK_SIDE,) * 2 or image.dtype != np.uint8 or image.max() > 1:
        raise ModelError("The model is damaged: its watermark is not a 32×32 binary image.")
    return image


def as_received(frames: Floats) -> Floats:
    """The frames as they are after the link: rounded to 1/512 and kept within ±32."""
    steps = np.rint(frames * _STEPS_A_UNIT).clip(-(1 << 14), (1 << 14) - 1)
    return np.asarray(steps / _STEPS_A_UNIT, np.float32)


def byte_count(rows: int, columns: int) -> int:
    return -(-rows * columns // _VALUES) * BLOCK


def to_blocks(frames: Floats, watermark: Bytes) -> Bytes:
    values = np.zeros(byte_count(*frames.shape) // 2, "<i2")
    values[: frames.size] = (as_received(frames) * (2 * _STEPS_A_UNIT)).ravel()
    values ^= np.resize(watermark, len(values))
    return values.view(np.uint8).reshape(-1, _VALUES, 2).swapaxes(1, 2).flatten()


def from_blocks(blocks: Bytes, rows: int, columns: int, watermark: Bytes) -> Floats:
    values = blocks.reshape(-1, 2, _VALUES).swapaxes(1, 2).flatten().view("<i2")
    values ^= np.resize(watermark, len(values))
    if (values & 1).any() or values[rows * columns :].any():
        raise ProtocolError(
            "The watermark is broken: the message was altered, or the key is wrong."
        )
    return values[: rows * columns].reshape(rows, columns).astype(np.float32) / (2 * _STEPS_A_UNIT)
