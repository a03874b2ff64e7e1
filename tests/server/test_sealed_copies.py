"""A credential's sealed copy: bytes that the server keeps and cannot read."""

import secrets

import pytest
from sqlalchemy import select

from support.voices import ManualLogin, echo_client, voice, wallet_of
from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.errors import InvalidInputError, NotFoundError, UnauthorizedError
from voxveil.server.policy import DAY
from voxveil.server.store.tables import sealed_copies

COPY = api.SealedCopy(passkey_id=bytes(range(250)), data=secrets.token_bytes(api.MAX_SEALED_BYTES))


def enrol_with_copy(client):
    """As a browser does it. Returns the credential's id."""
    call = client._link.call

    def sealing(operation, request, bearer=None):
        if operation is api.ENROLL:
            request = request.model_copy(update={"sealed_copy": COPY})
        return call(operation, request, bearer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client._link, "call", sealing)
        return client.enroll("alice", voice(1), replace=True).device


def fetch(client, device, ticket=None):
    ticket = Bearer.parse(ticket or client.ticket("alice", "verify"))
    return client._link.call(api.FETCH_SEALED_COPY, api.DeviceRequest(device=device), ticket)


def passkeys(client):
    ticket = Bearer.parse(client.ticket("alice", "verify"))
    return client._link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), ticket).passkeys


def stored(client):
    return client._link.server.database.rows(select(sealed_copies))


def test_only_its_users_login_ticket_fetches_it(server, remote):
    device, ticket = enrol_with_copy(remote), remote.ticket("alice", "verify")
    assert passkeys(remote) == [api.Passkey(device=device, passkey_id=COPY.passkey_id)]
    assert remote.devices("alice")[0].sealed_copy
    assert fetch(remote, device, ticket) == COPY
    assert remote.verify("alice", voice(1), ticket=ticket)
    remote.enroll("bob", voice(2))
    for error, other in [
        (UnauthorizedError, ticket),
        (UnauthorizedError, remote.ticket("alice", "delete")),
        (NotFoundError, remote.ticket("bob", "verify")),
        (NotFoundError, server.client().ticket("alice", "verify")),
    ]:
        with pytest.raises(error):
            fetch(remote, device, other)


def test_a_credential_without_one_says_so(client):
    (device,) = client.devices("alice")
    assert (device.sealed_copy, passkeys(client)) == (False, [])
    with pytest.raises(NotFoundError, match="no sealed copy"):
        fetch(client, device.id)


@pytest.mark.parametrize("how", ["revoked", "replaced", "purged"])
def test_it_is_wrapped_and_goes_with_its_credential(client, skip_time, how):
    device = enrol_with_copy(client)
    assert fetch(client, device) == COPY
    assert COPY.data[:16] not in stored(client)[0].sealed_data
    if how == "revoked":
        client.delete("alice", device=device)
    elif how == "replaced":
        client.enroll("alice", voice(1), replace=True)
    else:
        skip_time(1100 * DAY)
        assert passkeys(client) == []
        with pytest.raises(NotFoundError, match="expired"):
            fetch(client, device)
        client.purge()
    assert stored(client) == passkeys(client) == []
    with pytest.raises(NotFoundError):
        fetch(client, device)


@pytest.mark.parametrize(("passkey", "data"), [(0, 1), (1024, 1), (1, 0), (1, 65537)])
def test_its_size_is_limited(passkey, data):
    with pytest.raises(InvalidInputError):
        api.SealedCopy(passkey_id=bytes(passkey), data=bytes(data))


def test_two_holders_of_one_credential_take_turns_whatever_their_clocks(
    client, database_url, tmp_path
):
    with echo_client(database=database_url, home=tmp_path / "other") as other:
        wallet_of(other, "alice").write(wallet_of(client, "alice").read())
        ahead = ManualLogin(client, "alice", voice(1), counter=2**50).start()
        assert other.verify("alice", voice(1))
        assert ahead.finish()
        assert client.verify("alice", voice(1))
        assert other.verify("alice", voice(1))
    assert client.export("alice").recent_failures == 0
