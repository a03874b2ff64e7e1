"""Whom a name, a ticket or a key lets in, and what it lets them do."""

import os
import secrets
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey

from support.environment import run_voxveil
from support.microphones import playing
from support.servers import post
from support.voices import ManualLogin, echo_client, voice, wallet_of
from voxveil._util.names import clean_name, exact_name
from voxveil.api import logins as api
from voxveil.api.bearers import Access, Bearer
from voxveil.cards import CAMPPLUS
from voxveil.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    StorageError,
    UnauthorizedError,
)
from voxveil.schemes.envelope import Replacement
from voxveil.server.policy import DAY

# The last two are a Kelvin sign and a combining diaeresis.
LOOK_ALIKES = ["bob ", " bob", "bob\u00a0", "bob\u3000", "bob\n", "\u212aim", "Zoe\u0308"]

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.parametrize("name", [*LOOK_ALIKES, True, 1.0, None, ["bob"], 10**256])
def test_an_id_that_could_be_taken_for_another_is_refused(server, remote, name):
    for path in ("/v1/tickets", "/v1/users/delete", "/v1/users/unlock", "/v1/users/export"):
        reply = post(server, path, server.api_key, json={"user": name, "purpose": "enroll"})
        assert reply.json()["code"] == "invalid_input"
    for action, argument in [
        (remote.ticket, "enroll"),
        (remote.enroll, voice(1)),
        (remote.verify, voice(1)),
    ]:
        with pytest.raises(InvalidInputError):
            action(name, argument)


@given(st.text())
def test_every_stored_name_is_reached_by_itself_and_by_nothing_else(typed):
    try:
        stored = clean_name(typed)
    except InvalidInputError:
        stored = None
    else:
        assert exact_name(stored) == stored
    if typed != stored:
        with pytest.raises(InvalidInputError):
            exact_name(typed)


def test_an_integer_is_an_id(server):
    remote = echo_client(server.url, api_key=server.api_key)
    issued = post(server, "/v1/tickets", server.api_key, json={"user": 0, "purpose": "enroll"})
    remote.enroll(0, voice(1), ticket=issued.json()["ticket"])
    assert remote.verify(np.int64(0), voice(1))
    assert remote.export(0).name == "0"
    assert remote.delete(0) == 1


def test_a_typed_name_is_tidied_unless_it_is_for_a_ticket():
    with echo_client() as client:
        client.enroll("Zoe\u0308 ", voice(1), ticket=client.ticket("Zoë", "enroll"))
    run_voxveil("unlock", "Zoe\u0308 ")
    assert "NFC" in run_voxveil("ticket", "Zoe\u0308", "--for", "verify", status=2).stderr


def enrol_by_hand(client, replaces=(), sign=lambda new: []):
    ticket, key = Bearer.parse(client.ticket("alice", "enroll")), SigningKey.generate()
    new = Replacement(ticket.digest, secrets.token_bytes(16), bytes(key.verify_key))
    request = api.EnrollmentRequest(
        user="alice",
        device=new.credential_id.hex(),
        scheme="zk-cosine",
        model=CAMPPLUS.identity,
        public_key=new.public_key,
        secret=bytes(32),
        replaces=replaces,
        signatures=sign(new),
    )
    client._link.call(api.ENROLL, request, ticket)


def test_only_its_holder_replaces_a_credential(client):
    (old,) = wallet_of(client, "alice").read()

    def signed_for(**other):
        return lambda new: [Replacement(**vars(new) | other).sign(old.signing_seed)]

    for sign in (
        lambda new: [],
        lambda new: [b"short"],
        lambda new: [new.sign(bytes(32))],
        signed_for(context=bytes(32)),
        signed_for(credential_id=bytes(16)),
        signed_for(public_key=bytes(32)),
    ):
        with pytest.raises(NotAllowedError, match="signature"):
            enrol_by_hand(client, [old.id], sign)
    assert client.verify("alice", voice(1))
    enrol_by_hand(client, [old.id], signed_for())
    assert client.verify("alice", voice(1)).outcome == "not_enrolled"


def test_a_full_account_is_told_before_anybody_speaks_and_how_to_make_room(client, tmp_path):
    for _ in range(api.MAX_DEVICES - 1):
        enrol_by_hand(client)
    client.enroll("alice", voice(1), replace=True)
    database = client._link.server.database.engine.url.render_as_string()
    with echo_client(database=database, home=tmp_path / "phone") as phone:
        with playing([]) as card, pytest.raises(ConflictError, match="--device") as refusal:
            phone.enroll("alice")
        assert card.last_delivery is None
        oldest = client.export("alice").devices[0].id
        assert oldest in str(refusal.value)
        client.delete("alice", device=oldest)
        phone.enroll("alice", voice(1))


def test_an_expired_credential_gives_up_its_place(client, skip_time):
    for _ in range(api.MAX_DEVICES - 1):
        enrol_by_hand(client)
    skip_time(1100 * DAY)
    client.enroll("alice", voice(2))
    assert client.verify("alice", voice(2))
    user = client.export("alice")
    assert len(user.devices) == api.MAX_DEVICES
    assert [event.event for event in user.events].count("expired") == 1


def test_revoking_a_key_ends_what_it_issued_and_nothing_else(client, database_url):
    server = client._link.server
    revoked, kept = (server.applications.create_key("shop")[1] for _ in range(2))

    def issued_by(key):
        with closing(echo_client(database=database_url, api_key=key.text)) as application:
            ticket = Bearer.parse(application.ticket("bob", "enroll"))
        caller = server.authenticate(key, Access.KEY)
        return caller, [ticket, server.applications.issue_gallery_token(caller, "home")]

    (caller, ended), (_, alive) = issued_by(revoked), issued_by(kept)
    with echo_client(database=database_url, api_key=revoked.text) as application:
        application.enroll("alice", voice(1))
        login = ManualLogin(application, "alice", voice(1)).start()
        server.applications.revoke(revoked.text)
        with pytest.raises(UnauthorizedError):
            login.finish()
    for bearer in ended:
        with pytest.raises(UnauthorizedError):
            server.authenticate(bearer, Access.ANY)
    assert all(server.authenticate(bearer, Access.ANY) for bearer in alive)

    # Requests that were authenticated just before the revocation.
    with pytest.raises(UnauthorizedError):
        server.applications.issue_gallery_token(caller, "home")
    with pytest.raises(UnauthorizedError):
        server.call(api.ISSUE_TICKET, caller, api.TicketRequest(user="bob", purpose="enroll"))


def in_child(job):
    """Starts the job in a fork. What is returned waits for it, and says whether it held."""
    if not (child := os.fork()):
        status = 1
        try:
            status = 0 if job() else 1
        finally:
            os._exit(status)
    return lambda: os.waitpid(child, 0)[1] == 0


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_each_fork_of_a_remote_client_gets_its_own_replies(remote):
    names = ["alice", "bob", "carol"]
    for name in names:
        remote.enroll(name, voice(1))

    def exports(name):
        return all(remote.export(name).name == name for _ in range(30))

    children = [in_child(lambda name=name: exports(name)) for name in names[1:]]
    assert [exports(names[0]), *(held() for held in children)] == [True] * 3


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_of_an_embedded_client_is_refused_and_harms_nothing(client):
    def job():
        with client, pytest.raises(StorageError, match="fork"):
            client.export("alice")
        return True

    assert in_child(job)()
    client.unlock("alice")
