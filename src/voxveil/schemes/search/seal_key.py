"""Secret-key BGV from Microsoft SEAL, on arrays.

The binding has no access to coefficients, so arrays go in and out through SEAL's uncompressed
serialisation. Its headers are always built here, never taken from a peer, and a self-test holds
them against the installed library.
"""

import platform
import struct
import sys
from functools import cache
from typing import Any

import numpy as np

from voxveil._util.arrays import Integers
from voxveil.errors import InvalidInputError, MissingExtraError
from voxveil.schemes.search.ring import DEGREE, MODULUS, PLAIN_MODULUS, Residues

_SEAL_HEADER = struct.Struct("<HBBBBHQ")
_SEAL_VERSION = (4, 4)
_NO_PARAMETERS = bytes(32)


class SealKey:
    def __init__(self, secret: Residues) -> None:
        seal, self._context = _library()
        try:
            key = self._context.from_secret_str(_plain_header(_parameters()) + secret.tobytes())
        except (RuntimeError, ValueError) as error:
            raise InvalidInputError("The gallery's key is damaged.") from error
        self._encryptor = seal.Encryptor(self._context, key)
        self._decryptor = seal.Decryptor(self._context, key)

    def encrypt(self, polynomials: Integers) -> Residues:
        """A fresh ciphertext for each row of signed coefficients."""
        header = _plain_header(_NO_PARAMETERS)
        skipped = len(_cipher_header(2))
        ciphertexts = np.empty((len(polynomials), 2 * DEGREE), np.int64)
        for ciphertext, row in zip(ciphertexts, polynomials, strict=True):
            reduced = row.astype(np.int64) & PLAIN_MODULUS - 1
            plain = self._context.from_plain_str(header + reduced.tobytes())
            serialised = self._encryptor.encrypt_symmetric(plain).to_string()
            ciphertext[:] = np.frombuffer(serialised, np.int64, offset=skipped)
        return ciphertexts.reshape(-1, 2, DEGREE)

    def decrypt(self, ciphertexts: Residues) -> Integers:
        """Signed coefficients. Decrypting what a peer chose can leak the key: check it first."""
        skipped = len(_plain_header(_NO_PARAMETERS))
        polynomials = np.zeros((len(ciphertexts), DEGREE), np.int32)
        for row, ciphertext in zip(polynomials, ciphertexts, strict=True):
            plain = self._decryptor.decrypt(to_seal(ciphertext)).to_bytes()
            # SEAL drops trailing zeros.
            coefficients = np.frombuffer(plain, np.int64, offset=skipped)
            row[: len(coefficients)] = coefficients
        polynomials -= (polynomials & PLAIN_MODULUS // 2) << 1
        return polynomials


def new_secret() -> Residues:
    seal, context = _library()
    serialised = seal.KeyGenerator(context).secret_key().to_string()
    return np.frombuffer(serialised[-8 * DEGREE :], np.int64)


def to_seal(ciphertext: Residues) -> Any:
    return seal_context().from_cipher_str(_cipher_header(len(ciphertext)) + ciphertext.tobytes())


def seal_context() -> Any:
    return _library()[1]


@cache
def _library() -> tuple[Any, Any]:
    try:
        import seal
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Galleries need seal-python, which is not installed and has no wheel for some systems "
            f"(this is {platform.system()} on {platform.machine()}). With a C++17 compiler, CMake "
            "and git, build version 4.4.0 from https://github.com/Huelse/SEAL-Python and install "
            f"it with: {sys.executable} -m pip install FOLDER. Or run this command on x86-64 or "
            "Apple silicon; this machine can still be the server, and logins work as they are."
        ) from error
    parameters = seal.EncryptionParameters(seal.scheme_type.bgv)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus([seal.Modulus(MODULUS)])
    parameters.set_plain_modulus(PLAIN_MODULUS)
    return seal, seal.SEALContext(parameters, False, seal.sec_level_type.tc128)


@cache
def self_test() -> None:
    """Refuse a build of SEAL that serialises differently from what this module writes."""
    seal, context = _library()
    key = seal.KeyGenerator(context).secret_key()
    plain = seal.Plaintext(f"1x^{DEGREE - 1} + 2")
    cipher = seal.Encryptor(context, key).encrypt_symmetric(plain)
    product = seal.Evaluator(context).square(cipher)
    coefficients = np.zeros(DEGREE, np.int64)
    coefficients[[0, -1]] = 2, 1
    if not (
        plain.to_bytes() == _plain_header(_NO_PARAMETERS) + coefficients.tobytes()
        and key.to_string()[: -8 * DEGREE] == _plain_header(_parameters())
        and cipher.to_string()[: -16 * DEGREE] == _cipher_header(2)
        and product.to_string()[: -24 * DEGREE] == _cipher_header(3)
    ):
        raise MissingExtraError(
            f"seal-python {seal.__version__} has a format that Voxveil does not know. "
            f"Install the tested one with: {sys.executable} -m pip install seal-python==4.4.0"
        )


def _parameters() -> bytes:
    return struct.pack("<4Q", *seal_context().first_parms_id())


@cache
def _plain_header(parameters: bytes) -> bytes:
    return _header(parameters + struct.pack("<Qd", DEGREE, 1.0), DEGREE)


@cache
def _cipher_header(polynomials: int) -> bytes:
    # In NTT form, its polynomials, their degree, one prime, no scale, no correction factor.
    fields = struct.pack("<?QQQdQ", True, polynomials, DEGREE, 1, 1.0, 1)
    return _header(_parameters() + fields, polynomials * DEGREE)


def _header(fields: bytes, words: int) -> bytes:
    """All that comes before the words of an object: its fields, then an array, each in a frame."""

    def framed(start: bytes) -> bytes:
        size = _SEAL_HEADER.size + len(start) + 8 * words
        return _SEAL_HEADER.pack(0xA15E, _SEAL_HEADER.size, *_SEAL_VERSION, 0, 0, size) + start

    return framed(fields + framed(struct.pack("<Q", words)))
