"""What the suites on encrypted search share: galleries of random voices, and the peers."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import seal

from support.galleries import Meddler, numbered
from voxveil import Client
from voxveil.api.galleries import SEARCH
from voxveil.device.gallery import Gallery

DIMENSION = 256


@contextmanager
def scratch_machine() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(VOXVEIL_HOME=f"{name}/home", VOXVEIL_KEYS=f"{name}/keys")
        yield Path(name)


def unit_vectors(count: int, dimension: int = DIMENSION) -> np.ndarray:
    vectors = np.random.default_rng(0).standard_normal((count, dimension), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def filled(client: Client, vectors: np.ndarray, name: str | None = None) -> Gallery:
    """A gallery that has been searched often enough to be loaded and compiled."""
    gallery = client.gallery(name or f"{len(vectors)} voices")
    gallery.add_embeddings(numbered(len(vectors)), vectors)
    for row in (0, len(vectors) - 1):
        assert gallery.search(vectors[row])[0].speaker == f"voice {row}"
    return gallery


def server_part(client: Client, search: Callable[[], object]) -> Callable[[], object]:
    """Sends the requests of this search again, without the device's work before and after it."""
    meddler = Meddler(client)
    search()
    meddler.leave()
    requests = [request for operation, request in meddler.calls if operation is SEARCH]
    return lambda: [meddler.forward(SEARCH, request) for request in requests]


class Hers:
    """HERS in CKKS: a ciphertext for each dimension, and no relinearisation or rescaling.

    One chunk of voices is encrypted and scanned over and over, so the peer's data stays in cache.
    """

    def __init__(self, vectors: np.ndarray, degree: int, prime_bits: list[int], scale_bits: int):
        parameters = seal.EncryptionParameters(seal.scheme_type.ckks)
        parameters.set_poly_modulus_degree(degree)
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(degree, prime_bits))
        context = seal.SEALContext(parameters)
        key, encoder = seal.KeyGenerator(context).secret_key(), seal.CKKSEncoder(context)
        encryptor, slots = seal.Encryptor(context, key), degree // 2

        def encrypt(values: np.ndarray) -> seal.Ciphertext:
            return encryptor.encrypt_symmetric(
                encoder.encode(values.astype(float), 2.0**scale_bits)
            )

        self.name = f"HERS in CKKS, ring {degree}"
        self._evaluator, self._chunks = seal.Evaluator(context), -(-len(vectors) // slots)
        self._pairs = [(encrypt(c), encrypt(np.full(slots, c[0]))) for c in vectors[:slots].T]
        scores = encoder.decode(seal.Decryptor(context, key).decrypt(self._chunk()))
        assert np.abs(scores - vectors[:slots] @ vectors[0]).max() < 0.005

    def scan(self) -> list[bytes]:
        return [self._chunk().to_string() for _ in range(self._chunks)]

    def _chunk(self) -> seal.Ciphertext:
        total = self._evaluator.multiply(*self._pairs[0])
        for pair in self._pairs[1:]:
            self._evaluator.add_inplace(total, self._evaluator.multiply(*pair))
        return total
