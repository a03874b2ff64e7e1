"""The two Python bindings of Microsoft SEAL, and the way that arrays go in and out of each.

Neither can set coefficients, so arrays go in through SEAL's uncompressed serialisation. TenSEAL's
SEAL is from before the loader was hardened in 4.4. So every header is built here, never taken from
a peer, and only whole polynomials of numbers in range are put behind one.
"""

import os
import platform
import struct
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from typing import Any, Literal

import numpy as np

from voxveil.errors import MissingExtraError
from voxveil.schemes.search.ring import DEGREE, MODULUS, PLAIN_MODULUS, Residues

_FRAME = struct.Struct("<HBBBBHQ")
_NO_PARAMETERS = bytes(32)

Kind = Literal["SecretKey", "Plaintext", "Ciphertext"]


class SealBinding(ABC):
    requirement: str
    _seal_version: tuple[int, int]

    def __init__(self, seal: Any, bgv: Any, security: Any) -> None:
        parameters = seal.EncryptionParameters(bgv)
        parameters.set_poly_modulus_degree(DEGREE)
        parameters.set_coeff_modulus([seal.Modulus(MODULUS)])
        parameters.set_plain_modulus(PLAIN_MODULUS)
        self.seal, self.context = seal, seal.SEALContext(parameters, False, security)
        self._parameters = struct.pack("<4Q", *self.context.first_parms_id())

    def secret_key(self, secret: Residues) -> Any:
        fields = self._parameters + struct.pack("<Qd", DEGREE, 1.0)
        return self._load("SecretKey", self._serialised(fields, secret, 1, MODULUS))

    def plaintext(self, coefficients: Residues) -> Any:
        fields = _NO_PARAMETERS + struct.pack("<Qd", DEGREE, 1.0)
        return self._load("Plaintext", self._serialised(fields, coefficients, 1, PLAIN_MODULUS))

    def ciphertext(self, residues: Residues) -> Any:
        polynomials = 3 if len(residues) == 3 else 2
        # In NTT form, its polynomials, their degree, one prime, no scale, no correction factor.
        fields = self._parameters + struct.pack("<?QQQdQ", True, polynomials, DEGREE, 1, 1.0, 1)
        return self._load("Ciphertext", self._serialised(fields, residues, polynomials, MODULUS))

    @abstractmethod
    def words(self, source: Any, count: int) -> Residues:
        """The numbers in one of SEAL's objects, which holds `count` of them."""

    @abstractmethod
    def _load(self, kind: Kind, serialised: bytes) -> Any: ...

    def _serialised(self, fields: bytes, words: Residues, polynomials: int, modulus: int) -> bytes:
        """An object is a frame of fields, which ends with a frame of words."""
        whole = words.dtype == np.int64 and words.size == polynomials * DEGREE
        if not whole or words.view(np.uint64).max() >= modulus:
            raise ValueError("SEAL takes only whole polynomials of numbers in range.")

        def framed(start: bytes) -> bytes:
            size = _FRAME.size + len(start) + words.nbytes
            return _FRAME.pack(0xA15E, _FRAME.size, *self._seal_version, 0, 0, size) + start

        return framed(fields + framed(struct.pack("<Q", words.size))) + words.tobytes()


class SealPython(SealBinding):
    requirement = "seal-python==4.4.0"
    _seal_version = (4, 4)

    def __init__(self) -> None:
        import seal

        super().__init__(seal, seal.scheme_type.bgv, seal.sec_level_type.tc128)
        self._loaders = {
            "SecretKey": self.context.from_secret_str,
            "Plaintext": self.context.from_plain_str,
            "Ciphertext": self.context.from_cipher_str,
        }

    def words(self, source: Any, count: int) -> Residues:
        data = source.to_bytes() if isinstance(source, self.seal.Plaintext) else source.to_string()
        return np.frombuffer(data, np.int64, offset=len(data) - 8 * count)

    def _load(self, kind: Kind, serialised: bytes) -> Any:
        return self._loaders[kind](serialised)


class TenSeal(SealBinding):
    """It has a wheel for Linux on ARM, which seal-python lacks."""

    requirement = "tenseal==0.3.18"
    _seal_version = (4, 3)

    def __init__(self) -> None:
        from tenseal import sealapi

        bgv = sealapi.SCHEME_TYPE(3)  # its SEAL has the scheme, but the binding gives it no name
        super().__init__(sealapi, bgv, sealapi.SEC_LEVEL_TYPE.TC128)

    def words(self, source: Any, count: int) -> Residues:
        # One by one, because it saves only to a path, and compressed.
        holder = source.data() if isinstance(source, self.seal.SecretKey) else source
        return np.fromiter(map(holder.__getitem__, range(count)), np.int64, count)

    def _load(self, kind: Kind, serialised: bytes) -> Any:
        # It loads only from a path. This one names memory, so no key or voice reaches a disk.
        loaded = getattr(self.seal, kind)()
        with os.fdopen(os.memfd_create("voxveil"), "wb") as memory:
            memory.write(serialised)
            memory.flush()
            loaded.load(self.context, f"/proc/self/fd/{memory.fileno()}")
        return loaded


@cache
def installed() -> SealBinding:
    """The binding with the newer SEAL, if both are there."""
    for binding in (SealPython, TenSeal) if sys.platform == "linux" else (SealPython,):
        with suppress(ModuleNotFoundError):
            return binding()
    raise MissingExtraError(
        "Galleries need Microsoft SEAL, which comes with Voxveil on Linux (x86-64 and 64-bit ARM), "
        f"Windows (x86-64) and Apple silicon, but is missing on this {platform.system()} on "
        f"{platform.machine()}. On one of those, install Voxveil again. Elsewhere, with a C++17 "
        "compiler, CMake and git, build version 4.4.0 from https://github.com/Huelse/SEAL-Python "
        f"and install it with: {sys.executable} -m pip install FOLDER. This machine can still be "
        "the server, and logins work as they are."
    )
