"""Users, devices, tickets and the audit trail, on both databases."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

import voxveil.server.galleries.service  # noqa: F401 (adds its tables to the metadata)
from support.voices import EchoModel, echo_client, voice
from voxveil import Consent
from voxveil.api import users as api
from voxveil.cards import RESNET34
from voxveil.errors import (
    ConflictError,
    InvalidInputError,
    ModelError,
    NotFoundError,
    StorageError,
    UnauthorizedError,
)
from voxveil.server.policy import DAY
from voxveil.server.store import tables
from voxveil.server.store.database import Database

AWKWARD_NAMES = [
    "o'brien\"; DROP TABLE users;--", "../../etc/passwd", "a/b\\c", "..", "%2F?x#y", "[red]x",
    "=1+1", "李雷", "مريم", "🙂", "-v", "Alice", "x" * 256,
]  # fmt: skip


def test_the_migrations_build_the_declared_tables(database_url):
    database = Database(database_url)
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    database.close()
    with pytest.raises(StorageError, match="newer Voxveil"):
        Database(database_url)


def test_names_stay_text_and_list_in_pages(client, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 4)
    for name in AWKWARD_NAMES:
        client.enroll(name, voice(2))
        assert client.verify(name, voice(2))
    assert sorted(user.name for user in client.users()) == sorted(["alice", *AWKWARD_NAMES])


def test_what_is_not_a_name(client):
    for name in ("", "  ", "a\0b", "a\nb", "\ud800", "x" * 257):
        with pytest.raises(InvalidInputError):
            client.export(name)


def test_enrolment_never_overwrites_unless_told_to(client):
    with pytest.raises(ConflictError, match="--replace"):
        client.enroll("alice", voice(2))
    assert client.verify("alice", voice(1))
    client.enroll("alice", voice(2), replace=True)
    assert client.verify("alice", voice(2))
    assert not client.verify("alice", voice(1))
    assert len(client.export("alice").devices) == 1


def test_each_device_is_revoked_alone(client, database_url, tmp_path):
    with echo_client(database=database_url, home=tmp_path / "phone") as phone:
        consent = Consent(purpose="door", notice="2027-01")
        device = phone.enroll("alice", voice(1), label="phone", consent=consent).device
        second = client.export("alice").devices[1]
        assert (second.id, second.label, second.consent) == (device, "phone", consent)
        assert phone.verify("alice", voice(1))
        assert client.delete("alice", device=device) == 1
        assert phone.verify("alice", voice(1)).outcome == "not_enrolled"
        assert client.verify("alice", voice(1))
        phone.enroll("alice", voice(1))  # needs no --replace, as nothing is overwritten
        assert client.delete("alice") == 2
    with pytest.raises(NotFoundError):
        client.delete("alice")


def test_tickets_are_for_one_user_one_purpose_one_use_and_a_short_time(client, skip_time):
    for name, purpose in (("carol", "enroll"), ("bob", "verify"), ("bob", "delete")):
        with pytest.raises(UnauthorizedError):
            client.enroll("bob", voice(2), ticket=client.ticket(name, purpose))
    for name, purpose in (("bob", "delete"), ("alice", "verify"), ("alice", "enroll")):
        with pytest.raises(UnauthorizedError):
            client.delete("alice", ticket=client.ticket(name, purpose))
    with pytest.raises(UnauthorizedError):
        client.verify("alice", voice(1), ticket=client.ticket("alice", "enroll"))

    ticket = client.ticket("bob", "enroll")
    client.enroll("bob", voice(2), ticket=ticket)
    with pytest.raises(UnauthorizedError):
        client.enroll("bob", voice(3), ticket=ticket, replace=True)
    assert client.delete("bob", ticket=client.ticket("bob", "delete")) == 1

    ticket = client.ticket("alice", "verify")
    skip_time(301)
    with pytest.raises(UnauthorizedError, match="expired"):
        client.verify("alice", voice(1), ticket=ticket)
    assert client.verify("alice", voice(1))
    assert client._link.server.database.rows(select(func.count()).select_from(tables.tickets)) == [
        (0,)
    ]


def test_credentials_expire_after_three_idle_years(client, skip_time):
    client.enroll("bob", voice(2))
    skip_time(1095 * DAY)
    assert client.verify("bob", voice(2))
    assert client.purge() == 0
    skip_time(2 * DAY)
    assert client.verify("alice", voice(1)).outcome == "not_enrolled"
    assert client.purge() == 1
    assert [user.name for user in client.users()] == ["bob"]
    assert client.verify("bob", voice(2))


def test_the_trail_has_events_and_forgets_a_deleted_name(client):
    client.verify("alice", voice(2))
    client.verify("alice", voice(1))
    exported = [event.event for event in client.export("alice").events]
    assert exported == ["enrolled", "attempted", "rejected", "attempted", "accepted", "exported"]
    client.delete("alice")
    client.enroll("bob", voice(2))
    trail = [(event.event, event.user) for event in client.events()]
    assert trail == [
        *((name, None) for name in [*exported, "revoked", "deleted"]),
        ("enrolled", "bob"),
    ]


def test_a_model_decides_nothing_until_it_has_a_threshold(client):
    card = RESNET34.model_copy(update={"dimension": 192})
    client._device.models._loaded["resnet34"] = EchoModel(card)
    with pytest.raises(ModelError, match="calibrate"):
        client.enroll("bob", voice(2), model="resnet34")
    assert client.verify("bob", voice(2)).outcome == "not_enrolled"
    client.set_threshold(card, 0.6)
    client.enroll("bob", voice(2), model="resnet34")
    assert client.verify("bob", voice(2))
    with pytest.raises(ModelError, match="enrolled with the model"):
        client.verify("alice", voice(1), model="resnet34")
