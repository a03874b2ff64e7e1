"""The secret scalars that a seed stands for. After enrolment only the server has them."""

import hashlib
from dataclasses import dataclass

from voxveil._util.framing import pack
from voxveil.schemes.login import group
from voxveil.schemes.login.group import Point
from voxveil.schemes.login.parameters import Parameters

_BLOCK_BYTES = 64


@dataclass(frozen=True, repr=False)
class Keys:
    k: int
    b: int
    h: int
    g: list[int]

    @classmethod
    def from_seed(cls, seed: bytes, parameters: Parameters) -> "Keys":
        shake = hashlib.shake_256(pack(b"keys", parameters.suite.encode(), seed))
        stream = shake.digest((parameters.padded + 3) * _BLOCK_BYTES)
        modulus = group.ORDER - 1
        k, b, h, *g = [1 + block % modulus for block in group.split_integers(stream, _BLOCK_BYTES)]
        return cls(k, b, h, g)

    def score_point(self, c_point: Point, t_point: Point) -> Point:
        """b⁻¹·(T − k·C), which is s·G when the device was honest."""
        blinded = group.subtract(t_point, group.times(self.k, c_point))
        return group.times(group.invert(self.b), blinded)
