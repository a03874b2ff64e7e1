"""What costs an attempt, and what attempts cost."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from nacl.signing import SigningKey

from support.microphones import playing
from support.voices import ManualLogin, voice
from voxveil.api.logins import FINISH_LOGIN, START_LOGIN
from voxveil.cards import CAMPPLUS, RESNET34
from voxveil.errors import (
    InvalidInputError,
    LockedError,
    NotFoundError,
    ProtocolError,
    UnauthorizedError,
)
from voxveil.schemes.login.group import IDENTITY
from voxveil.server.policy import DAY

OWNER, STRANGER = voice(1), voice(2)


def failures(client):
    user = client.export("alice")
    return user.failures, user.recent_failures


def fail(client, times):
    assert [client.verify("alice", STRANGER).outcome for _ in range(times)] == ["rejected"] * times


def test_five_failures_lock_for_30_seconds_and_then_double(client, skip_time):
    fail(client, 5)
    for seconds in (30, 60, 120):
        verdict = client.verify("alice", OWNER)
        assert (verdict.outcome, bool(verdict)) == ("locked", False)
        assert seconds - 10 < verdict.retry_after <= seconds
        skip_time(seconds)
        fail(client, 1)
    assert failures(client) == (8, 8)
    client.unlock("alice")
    assert client.verify("alice", OWNER)
    assert failures(client) == (0, 0)


def test_the_rejection_that_locks_says_for_how_long(client):
    *before, last = (client.verify("alice", STRANGER).retry_after for _ in range(5))
    assert before == [None] * 4
    assert 20 < last <= 30


def test_success_ends_a_run_but_not_the_budget(client, skip_time):
    for _ in range(7):
        fail(client, 4)
        assert client.verify("alice", OWNER)
    assert failures(client) == (0, 28)
    skip_time(10 * DAY)
    client.enroll("alice", OWNER, replace=True)
    fail(client, 2)
    assert client.verify("alice", OWNER).retry_after == pytest.approx(20 * DAY, abs=300)
    skip_time(20 * DAY)
    assert client.verify("alice", OWNER)


def test_a_clock_set_back_neither_unlocks_nor_revives_a_ticket(client, skip_time):
    login = ManualLogin(client, "alice", OWNER).start()
    fail(client, 4)
    skip_time(-DAY)
    assert client.verify("alice", OWNER).outcome == "locked"
    with pytest.raises(UnauthorizedError):
        login.finish()
    client.unlock("alice")
    assert client.verify("alice", OWNER)


@pytest.mark.parametrize("audio", [OWNER, None], ids=["recording", "microphone"])
def test_a_lock_under_a_clock_far_ahead_runs_its_usual_time(client, skip_time, audio):
    skip_time(365 * DAY)
    fail(client, 5)
    skip_time(-365 * DAY)
    assert client.export("alice").retry_after == 30
    with playing([]):
        assert client.verify("alice", audio).retry_after == 30
    skip_time(31)
    assert client.verify("alice", OWNER)
    assert failures(client) == (0, 5)


def test_a_login_under_a_clock_set_back_does_not_age_the_credential(client, skip_time):
    skip_time(-3650 * DAY)
    assert client.verify("alice", OWNER)
    skip_time(3650 * DAY)
    assert client.purge() == 0
    assert client.verify("alice", OWNER)


def test_nobody_speaks_in_vain(client):
    fail(client, 5)
    with playing([]) as card:
        assert client.verify("alice").outcome == "locked"
        assert client.verify("alice", ticket=client.ticket("bob", "verify")).reason == (
            "unknown_credential"
        )
    assert card.last_delivery is None


def test_an_abandoned_or_late_attempt_stays_charged(client, skip_time):
    login = ManualLogin(client, "alice", OWNER).start()
    skip_time(31)
    with pytest.raises(UnauthorizedError):
        login.finish()
    assert failures(client) == (1, 1)


@pytest.mark.parametrize("speech", [OWNER, STRANGER], ids=["accepted", "rejected"])
def test_a_challenge_is_answered_once(client, speech):
    login = ManualLogin(client, "alice", speech).start()
    assert login.finish() is (speech is OWNER)
    with pytest.raises(UnauthorizedError):
        login.finish()


def test_a_ticket_starts_one_login(client):
    login = ManualLogin(client, "alice", OWNER)
    with pytest.raises(ProtocolError, match="no challenge"):
        login.link.call(FINISH_LOGIN, b"", login.ticket)
    with pytest.raises(UnauthorizedError):
        login.start().start()
    assert login.finish()


def test_even_an_embedded_login_needs_a_ticket(client):
    login = ManualLogin(client, "alice", OWNER)
    with pytest.raises(UnauthorizedError):
        login.link.call(START_LOGIN, login.first)
    with pytest.raises(ProtocolError, match="no challenge"):
        login.link.call(FINISH_LOGIN, b"")


def test_a_bad_first_message_costs_nothing(client):
    earlier = ManualLogin(client, "alice", OWNER).start()
    assert earlier.finish()
    stale = ManualLogin(client, "alice", OWNER, counter=1)
    login = ManualLogin(client, "alice", OWNER)
    body = login.first[:24] + IDENTITY + login.first[56:-64]
    text = login.device._binding.signed_text(b"start", body)
    bad_point = body + SigningKey(login.credential.signing_seed).sign(text).signature
    for message in (earlier.first, login.first[:-64] + bytes(64), login.first[:50], bad_point):
        with pytest.raises(ProtocolError):
            login.start(message)
    with pytest.raises(ProtocolError, match="counter"):
        stale.start()
    assert failures(client) == (0, 0)
    assert login.start().finish()


def test_the_server_remembers_the_counter(client):
    first, second = (ManualLogin(client, "alice", OWNER, counter=7) for _ in range(2))
    assert first.start().finish()
    with pytest.raises(ProtocolError, match="counter"):
        second.start()


def test_one_users_credential_is_no_use_with_anothers_ticket(client):
    client.enroll("bob", STRANGER)
    verdict = client.verify("bob", STRANGER, ticket=client.ticket("alice", "verify"))
    assert verdict.outcome == "not_enrolled"
    assert failures(client) == (0, 0)


def test_parallel_attempts_cannot_exceed_the_limit(client):
    logins = [ManualLogin(client, "alice", STRANGER) for _ in range(16)]

    def challenged(login):
        try:
            return bool(login.start())
        except (LockedError, ProtocolError):  # the latter when a later counter got there first
            return False

    with ThreadPoolExecutor(8) as threads:
        count = sum(threads.map(challenged, logins))
    assert 1 <= count <= 5
    assert failures(client) == (count, count)


def test_the_threshold_is_the_servers(client):
    similar = type(OWNER)(OWNER.samples + STRANGER.samples, 10)  # a cosine near 0.7
    assert client.verify("alice", similar)
    client.set_threshold(CAMPPLUS, 0.9)
    assert client.verify("alice", similar).outcome == "rejected"
    assert client.verify("alice", OWNER)
    for threshold in (0, -1, 1.5, float("nan")):
        with pytest.raises(InvalidInputError):
            client.set_threshold(RESNET34, threshold)


def test_revoking_a_device_stops_a_login_under_way(client):
    login = ManualLogin(client, "alice", OWNER).start()
    client.enroll("alice", OWNER, replace=True)
    with pytest.raises(NotFoundError):
        login.finish()
