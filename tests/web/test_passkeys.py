"""Enrolling once, with Chromium's virtual authenticator."""

import os

import pytest

from support.browser import attempt, last_event, virtual_authenticator
from support.visitors import ENROLLMENT, LOGIN, READ_CREDENTIALS, STRANGER

pytestmark = pytest.mark.skipif(
    os.environ.get("VOXVEIL_TEST_BROWSER") == "firefox", reason="The authenticator is Chromium's."
)


def enrol_with_passkey(page, microphone):
    page.get_by_label("my other devices").check()
    microphone.plays(*ENROLLMENT)
    return attempt(page)


def test_a_wiped_browser_needs_the_passkey_and_the_voice(visitor, site, microphone):
    page = visitor.open("enroll")
    session, authenticator = virtual_authenticator(page)
    assert "wherever you have the passkey" in enrol_with_passkey(page, microphone)
    (device,) = visitor.client.devices("sample")
    assert device.sealed_copy

    def log_in(recording):
        session.send("Storage.clearDataForOrigin", {"origin": site[0], "storageTypes": "indexeddb"})
        microphone.plays(recording)
        return attempt(visitor.open(page=page))

    assert "did not match" in log_in(STRANGER)
    assert page.evaluate(READ_CREDENTIALS) == []
    assert "accepted" in log_in(LOGIN)
    assert visitor.client.redeem(last_event(page)["token"], "sample").device == device.id
    (kept,) = page.evaluate(READ_CREDENTIALS)
    assert (kept["id"], kept["signingKey"]) == (device.id, False)

    session.send("WebAuthn.setUserVerified", authenticator | {"isUserVerified": False})
    assert "needs your passkey" in log_in(LOGIN)
    visitor.client.delete("sample", device=device.id)
    assert "not set up" in log_in(LOGIN)


def test_an_authenticator_without_the_prf_still_enrols_this_browser(visitor, microphone):
    page = visitor.open("enroll")
    virtual_authenticator(page, prf=False)
    assert "no passkey could be used" in enrol_with_passkey(page, microphone)
    assert [device.sealed_copy for device in visitor.client.devices("sample")] == [False]
