"""Sealing, by itself. test_wrapping_keys.py has where the keys are kept."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxveil._util.vault import MachineVault, Vault
from voxveil.errors import StorageError, WrappingKeyError

VAULT = Vault()
KEY_ID, OTHER_ID = VAULT.create_key(), VAULT.create_key()


@given(st.binary(), st.binary(), st.binary(min_size=1))
def test_a_secret_opens_only_with_its_own_label_and_key(plain, label, extra):
    wrapped = VAULT.wrap(KEY_ID, plain, label)
    assert VAULT.unwrap(wrapped, label) == plain
    assert wrapped != VAULT.wrap(KEY_ID, plain, label)
    renamed = wrapped.replace(bytes.fromhex(KEY_ID), bytes.fromhex(OTHER_ID))
    for given_ in [(wrapped, label + extra), (wrapped + extra, label), (renamed, label)]:
        with pytest.raises(StorageError, match="damaged"):
            VAULT.unwrap(*given_)


def test_damage_is_never_opened_and_a_short_or_newer_secret_is_not_blamed_on_a_key():
    wrapped = VAULT.wrap(KEY_ID, b"secret", b"label")
    for at, byte in enumerate(wrapped):
        with pytest.raises(StorageError, match="damaged"):
            VAULT.unwrap(wrapped[:at], b"label")
        cause = "newer" if at == 0 else "missing" if at <= 8 else "damaged"
        with pytest.raises((StorageError, WrappingKeyError), match=cause):
            VAULT.unwrap(wrapped[:at] + bytes([byte ^ 2]) + wrapped[at + 1 :], b"label")


def test_nothing_is_wrapped_under_a_file_that_holds_another_key(tmp_path):
    places = tmp_path / "home", tmp_path / "keys"
    key_id = MachineVault(*places).create_key()
    (places[1] / f"{key_id}.key").write_text("00" * 32)
    with pytest.raises(WrappingKeyError, match="wrong or damaged"):
        MachineVault(*places).wrap(key_id, b"secret", b"label")
