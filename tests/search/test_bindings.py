"""seal-python and TenSEAL against each other, and what may reach SEAL's loader."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from support.environment import require
from support.galleries import Meddler, exact_cosines, numbered
from voxveil._util.framing import unpack
from voxveil.api import galleries as api
from voxveil.device.gallery.record import Record
from voxveil.errors import InvalidInputError, MissingExtraError, ProtocolError, TamperingError
from voxveil.schemes.search import ring, seal_bindings
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.ring import DEGREE, MODULUS, PLAIN_MODULUS
from voxveil.schemes.search.seal_key import SealKey, new_secret, self_test

SAMPLES = Path(__file__).parent / "samples"
BINDINGS = {"seal": seal_bindings.SealPython, "tenseal": seal_bindings.TenSeal}


@pytest.fixture
def use(monkeypatch):
    """Keys that are opened from now on get the named binding."""

    def choose(name):
        require(find_spec(name), name)
        binding = BINDINGS[name]()
        monkeypatch.setattr(seal_bindings, "installed", lambda: binding)
        return binding

    return choose


@pytest.fixture(params=BINDINGS)
def binding(request, use):
    return use(request.param)


@pytest.fixture
def loads(binding, monkeypatch):
    """The kind of each object that SEAL's loader is given."""
    kinds, load = [], binding._load
    monkeypatch.setattr(binding, "_load", lambda kind, data: kinds.append(kind) or load(kind, data))
    return kinds


@pytest.mark.parametrize(("maker", "writer", "reader"), list(product(BINDINGS, repeat=3)))
def test_keys_and_ciphertexts_pass_between_the_bindings(use, maker, writer, reader):
    plain = np.random.default_rng(0).integers(-PLAIN_MODULUS // 2, PLAIN_MODULUS // 2, (3, DEGREE))
    plain[1, 5:] = plain[2] = 0
    use(maker)
    secret = new_secret()
    use(writer)
    ciphertexts = SealKey(secret).encrypt(plain)
    use(reader)
    assert (SealKey(secret).decrypt(ciphertexts) == plain).all()
    assert (SealKey(new_secret()).decrypt(ciphertexts) != plain).mean() > 0.99


def test_secrets_and_noise_have_the_standard_distributions(binding):
    secret = new_secret()
    key, evaluator = SealKey(secret), binding.seal.Evaluator(binding.context)

    def coefficients(polynomial):
        holder = binding.ciphertext(np.stack([polynomial, polynomial]))
        evaluator.transform_from_ntt_inplace(holder)
        return (binding.words(holder, 2 * DEGREE)[:DEGREE] + MODULUS // 2) % MODULUS - MODULUS // 2

    values, counts = np.unique(coefficients(secret), return_counts=True)
    assert values.tolist() == [-1, 0, 1]
    assert counts.min() > DEGREE / 4
    first, second = key.encrypt(np.zeros((2, DEGREE), int))
    assert (first != second).all()
    masked, mask = first.astype(object)
    noise = coefficients(((masked + mask * secret.astype(object)) % MODULUS).astype(np.int64))
    assert 2.8 < (noise / PLAIN_MODULUS).std() < 3.7


def test_devices_with_different_bindings_share_a_gallery(use, device, vectors, cheap_passphrases):
    use("tenseal")
    arm = device("arm").gallery()
    arm.add_embeddings(numbered(40), vectors[:40])
    use("seal")
    other = device("other").gallery()
    other.import_key(arm.export_key("a long passphrase"), "a long passphrase")
    other.add_embeddings(numbered(40, start=40), vectors[40:80])
    arm.remove("voice 0")

    expected = dict(zip(numbered(80), exact_cosines(vectors[:80], vectors[3]), strict=True))
    del expected["voice 0"]
    for gallery, name in [(arm, "tenseal"), (other, "seal")]:
        assert {hit.speaker: hit.score for hit in gallery.search(vectors[3], top=80)} == expected
        assert isinstance(gallery._tracker.newest().key.cipher._key._binding, BINDINGS[name])


def test_the_stored_sample_decrypts(binding):
    [key] = Record.from_bytes((SAMPLES / "record-1.bin").read_bytes()).keys
    _, block, _ = unpack((SAMPLES / "gallery-1.parts").read_bytes(), 3)
    rows = GalleryKey.from_bytes(key).cipher.decrypt(block)
    assert rows[:3, :3].tolist() == [[66, 132, 198], [198, -132, 66], [0, 0, -247]]
    assert np.count_nonzero(rows) == 7


@pytest.mark.parametrize(
    "bad",
    [
        np.full((2, DEGREE), MODULUS),
        np.full((3, DEGREE), -1),
        np.ones((1, DEGREE), np.int64),
        np.ones((4, DEGREE), np.int64),
        np.ones((2, DEGREE // 2), np.int64),
        np.ones((2, DEGREE), np.int32),
        np.ones((0, DEGREE), np.int64),
    ],
    ids=["too large", "negative", "one", "four", "short", "narrow", "empty"],
)
def test_a_malformed_ciphertext_never_reaches_the_loader(loads, bad):
    with pytest.raises(ValueError, match="whole polynomials"):
        SealKey(new_secret()).decrypt(bad[None])
    assert loads == ["SecretKey"]


@pytest.mark.parametrize("bad", [np.full(DEGREE, MODULUS), np.ones(2 * DEGREE, np.int64)])
def test_a_malformed_key_never_reaches_the_loader(loads, bad):
    with pytest.raises(InvalidInputError, match="damaged"):
        SealKey(bad)
    assert loads == []


@pytest.mark.parametrize("size", [0, 1, DEGREE, 2 * DEGREE + 1])
def test_only_whole_ciphertexts_come_off_the_wire(size):
    with pytest.raises(ProtocolError, match="whole number"):
        ring.from_wire(bytes(size * ring.RESIDUE_BYTES), 2)


@pytest.mark.parametrize("operation", [api.SEARCH, api.FETCH_PARTS], ids=["reply", "block"])
def test_what_a_server_altered_never_reaches_the_loader(loads, device, vectors, operation):
    def alter(request, send):
        reply = bytearray(send(request))
        reply[-ring.RESIDUE_BYTES] ^= 1
        return bytes(reply)

    gallery = (client := device()).gallery()
    gallery.add_embeddings(numbered(3), vectors[:3])
    gallery.search(vectors[0])
    assert "Ciphertext" in loads
    loads.clear()
    Meddler(client).on(operation, alter)
    with pytest.raises(TamperingError):
        gallery.search(vectors[0]) if operation is api.SEARCH else gallery.remove("voice 0")
    assert "Ciphertext" not in loads


def test_tenseal_loads_from_memory_that_is_then_closed(use, monkeypatch):
    seal, paths = use("tenseal").seal, []
    for kind in (seal.SecretKey, seal.Plaintext, seal.Ciphertext):

        def watched(self, context, path, load=kind.load):
            paths.append(str(Path(path).readlink()))
            load(self, context, path)

        monkeypatch.setattr(kind, "load", watched)
    self_test.__wrapped__()
    assert paths == ["/memfd:voxveil (deleted)"] * 3
    still_open = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert paths[0] not in still_open


def test_threads_can_share_a_key(binding):
    key, plain = SealKey(new_secret()), np.arange(32 * DEGREE).reshape(16, 2, DEGREE)
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(lambda rows: key.decrypt(key.encrypt(rows)), plain))
    assert (opened == plain).all()


@pytest.mark.parametrize("change", ["version", "order"])
def test_another_format_fails_the_self_test(binding, monkeypatch, change):
    self_test.__wrapped__()
    if change == "version":
        monkeypatch.setattr(binding, "_seal_version", (9, 0))
    else:
        words = binding.words
        monkeypatch.setattr(binding, "words", lambda *source: np.roll(words(*source), 1))
    with pytest.raises(MissingExtraError, match=binding.requirement):
        self_test.__wrapped__()


def test_a_machine_with_only_tenseal_has_galleries():
    require(find_spec("tenseal"), "tenseal")
    script = """
import sys
sys.modules["seal"] = None
from voxveil import Client
gallery = Client().gallery()
gallery.add_embeddings(["a", "b"], [[1.0, 0.0], [0.0, 1.0]])
assert [(hit.speaker, hit.score) for hit in gallery.search([0.0, 2.0])] == [("b", 1), ("a", 0)]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_newer_seal_is_preferred():
    require(find_spec("seal"), "seal")
    assert isinstance(seal_bindings.installed(), seal_bindings.SealPython)


def test_without_seal_the_message_says_what_to_do(monkeypatch):
    for name in BINDINGS:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(MissingExtraError, match=r"build version 4\.4\.0"):
        seal_bindings.installed.__wrapped__()
