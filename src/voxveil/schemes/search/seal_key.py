"""Secret-key BGV from Microsoft SEAL, on arrays. Keys and ciphertexts suit either binding."""

import sys
from contextlib import suppress
from functools import cache

import numpy as np

from voxveil._util.arrays import Integers
from voxveil.errors import InvalidInputError, MissingExtraError
from voxveil.schemes.search import ring, seal_bindings
from voxveil.schemes.search.ring import DEGREE, PLAIN_MODULUS, Residues


class SealKey:
    def __init__(self, secret: Residues) -> None:
        self._binding = binding = seal_bindings.installed()
        try:
            key = binding.secret_key(secret)
        except (RuntimeError, ValueError) as error:
            raise InvalidInputError("The gallery's key is damaged.") from error
        self._encryptor = binding.seal.Encryptor(binding.context, key)
        self._decryptor = binding.seal.Decryptor(binding.context, key)

    def encrypt(self, polynomials: Integers) -> Residues:
        """A fresh ciphertext for each row of signed coefficients."""
        binding = self._binding
        ciphertexts = np.empty((len(polynomials), 2 * DEGREE), np.int64)
        for ciphertext, row in zip(ciphertexts, polynomials, strict=True):
            plain = binding.plaintext(row.astype(np.int64) & PLAIN_MODULUS - 1)
            self._encryptor.encrypt_symmetric(plain, encrypted := binding.seal.Ciphertext())
            ciphertext[:] = binding.words(encrypted, 2 * DEGREE)
        return ciphertexts.reshape(-1, 2, DEGREE)

    def decrypt(self, ciphertexts: Residues) -> Integers:
        """Signed coefficients. Decrypting what a peer chose can leak the key: check it first."""
        binding = self._binding
        polynomials = np.zeros((len(ciphertexts), DEGREE), np.int32)
        for row, ciphertext in zip(polynomials, ciphertexts, strict=True):
            plain = binding.seal.Plaintext()
            self._decryptor.decrypt(binding.ciphertext(ciphertext), plain)
            count = plain.coeff_count()  # SEAL drops trailing zeros
            row[:count] = binding.words(plain, count)
        polynomials -= (polynomials & PLAIN_MODULUS // 2) << 1
        return polynomials


def new_secret() -> Residues:
    binding = seal_bindings.installed()
    generator = binding.seal.KeyGenerator(binding.context)
    return binding.words(generator.secret_key(), DEGREE)


@cache
def self_test() -> None:
    """Refuse a build of SEAL that lays out its objects otherwise, by working out one product."""
    binding = seal_bindings.installed()
    factor, square = np.zeros((2, 1, DEGREE), np.int64)
    factor[0, [0, -1]] = 2, 1
    square[0, [0, -2, -1]] = 4, -1, 4
    with suppress(InvalidInputError, IndexError, RuntimeError, ValueError):
        key = SealKey(new_secret())
        encrypted = key.encrypt(factor)
        if np.array_equal(key.decrypt(ring.multiply(encrypted, encrypted)[None]), square):
            return
    raise MissingExtraError(
        "The installed SEAL has a format that Voxveil does not know. "
        f"Install the tested one with: {sys.executable} -m pip install {binding.requirement}"
    )
