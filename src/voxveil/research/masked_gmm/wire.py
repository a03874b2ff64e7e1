"""Masked arrays as bytes: a version, then little-endian 8-byte numbers in row order."""

import math

import numpy as np

from voxveil._util.framing import pack, unpack
from voxveil.errors import ProtocolError
from voxveil.research.masked_gmm.arithmetic import Masked

VERSION = b"\x01"


def write_fields(*fields: Masked | bytes) -> bytes:
    parts = (
        field if isinstance(field, bytes) else np.ascontiguousarray(field).data.cast("B")
        for field in fields
    )
    return pack(VERSION, *parts)


def read_fields(data: bytes, count: int) -> list[bytes]:
    version, *fields = unpack(data, count + 1)
    if version != VERSION:
        raise ProtocolError("The masked-gmm data has another format version. Upgrade Voxveil.")
    return fields


def read_array(data: bytes, dtype: str, *shape: int) -> Masked:
    if not data or len(data) != 8 * math.prod(shape):
        raise ProtocolError("The masked-gmm data does not fit the model's size.")
    array = np.frombuffer(data, dtype).reshape(shape)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ProtocolError("The masked-gmm data holds a value that is not finite.")
    return array
