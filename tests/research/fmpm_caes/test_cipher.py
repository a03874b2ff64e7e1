import hashlib
import sys
from subprocess import run

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from support import plain_caes
from voxveil.errors import ProtocolError
from voxveil.research.fmpm_caes.caes import aes, blocks, chaos, cipher

KEY = bytes(range(32))
MARK = blocks.default_watermark()
keys = st.binary(min_size=32, max_size=32)
messages = st.integers(1, 12).flatmap(lambda count: arrays(np.uint8, 16 * count))


def test_the_known_answer():
    total, ciphertext = cipher.encrypt(KEY, np.arange(16, dtype=np.uint8))
    assert (total, ciphertext.tobytes().hex()) == (1866, "8ea7d224c6e1cd1c91ad736d5b52560c")


@given(keys, messages)
def test_ten_rounds_are_standard_aes(key, data):
    expected = Cipher(algorithms.AES(key[:16]), modes.ECB()).encryptor().update(data.tobytes())
    ciphertext = aes.encrypt_blocks(key[:16], data, 10)
    assert ciphertext.tobytes() == expected
    assert np.array_equal(aes.decrypt_blocks(key[:16], ciphertext, 10), data)


@given(keys, messages)
def test_it_equals_the_plain_version_and_can_be_undone(key, data):
    total, ciphertext = cipher.encrypt(key, data)
    assert (total, ciphertext.tobytes()) == plain_caes.encrypt(key, data.tobytes())
    assert np.array_equal(cipher.decrypt(key, total, ciphertext), data)


def test_a_long_message_has_the_same_bytes_on_this_processor_as_on_a_generic_one(monkeypatch):
    """Chaos turns one differently rounded operation into a wholly different ciphertext."""
    expected = "ed9dd8572f81ffa820be41bb95c46ad49ff5e9e864807f093e5ed514237fa4e4"
    data = np.zeros(57_600, np.uint8)
    assert hashlib.sha256(plain_caes.encrypt(KEY, data.tobytes())[1]).hexdigest() == expected
    assert hashlib.sha256(cipher.encrypt(KEY, data)[1]).hexdigest() == expected
    script = (
        "import hashlib, numpy; from voxveil.research.fmpm_caes.caes.cipher import encrypt; "
        "print(hashlib.sha256(encrypt(bytes(range(32)), numpy.zeros(57600, 'u1'))[1]).hexdigest())"
    )
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert (
        run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip()
        == expected
    )


def test_ties_keep_their_order():
    values = np.random.default_rng(0).integers(5, size=3000).astype(float)
    assert chaos.stable_order(values).tolist() == sorted(range(3000), key=values.__getitem__)


def test_equal_blocks_do_not_show_and_one_bit_changes_everything():
    data = np.zeros(57_600, np.uint8)
    _, before = cipher.encrypt(KEY, data)
    assert len(np.unique(before.reshape(-1, 16), axis=0)) == 3600
    data[-1] = 1
    assert np.mean(cipher.encrypt(KEY, data)[1] != before) > 0.99


def test_the_layout_of_a_block():
    mark = np.zeros((32, 32), np.uint8)
    mark[0, [0, 7]] = 1
    block = blocks.to_blocks(np.array([[1, -1 / 512, 100, -100, 0.3]]), mark)
    assert block.tobytes().hex(" ", 8) == "01fefe0034000001 04ff7f8001000000"


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=50),
        elements=st.floats(-31, 31, width=32),
    )
)
def test_the_mark_comes_off_and_rounding_costs_under_a_thousandth(frames):
    received = blocks.from_blocks(blocks.to_blocks(frames, MARK), *frames.shape, MARK)
    assert np.array_equal(received, blocks.as_received(frames))
    assert np.abs(received - frames).max() < 0.001


def test_the_image_cycles_through_the_low_bits_and_another_image_is_noticed():
    marked = blocks.to_blocks(np.random.default_rng(0).normal(size=(32, 64)), MARK)
    assert np.array_equal(marked.reshape(-1, 16)[:, :8].reshape(2, 32, 32) & 1, [MARK, MARK])
    with pytest.raises(ProtocolError, match="watermark"):
        blocks.from_blocks(marked, 32, 64, MARK.T)
