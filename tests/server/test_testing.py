"""`voxveil.testing`, as a site would use it, and its distance from real servers."""

import asyncio
import socket

import httpx
import pytest

from support.environment import run_voxveil
from support.voices import voice
from voxveil import testing
from voxveil.errors import InvalidTokenError, NotAllowedError, NotFoundError, UnauthorizedError
from voxveil.testing import FakeServer


def test_a_back_end_walks_its_paths_with_no_model_port_or_settings(home, monkeypatch):
    monkeypatch.setenv("VOXVEIL_MODELS", "")
    monkeypatch.setenv("VOXVEIL_DATABASE", f"sqlite:///{home}/real.db")
    monkeypatch.setattr(socket.socket, "bind", None)
    with FakeServer(require_prompt=True) as fake:
        headers = {"authorization": f"Bearer {fake.api_key}"}
        http = httpx.Client(base_url=fake.url, headers=headers, transport=fake.transport)

        def ticket(purpose, **more):
            return http.post("/v1/tickets", json={"user": 7, "purpose": purpose, **more}).json()[
                "ticket"
            ]

        def redeem(verdict):
            return http.post("/v1/tokens/redeem", json={"token": verdict.token, "user": 7})

        assert fake.login(7).outcome == "not_enrolled"
        fake.enroll(7, ticket("enroll"))
        verdict = fake.login(7, ticket("verify"))
        assert redeem(verdict).json()["prompt"]
        assert redeem(verdict).status_code == 403
        assert redeem(fake.login(7, ticket("verify", prompt="waived"))).json()["prompt_waived"]
        assert fake.login(7, prompt=False).reason == "prompt_required"
        assert fake.login(7, voice="a stranger").outcome == "rejected"
        fake.lock(7)
        assert fake.login(7, ticket("verify")).outcome == "locked"
        fake.client.unlock(7)
        assert fake.login(7)
    assert not home.exists()


def test_devices_are_listed_and_revoked_through_an_async_client():
    async def labels(fake):
        headers = {"authorization": f"Bearer {fake.api_key}"}
        async with httpx.AsyncClient(transport=fake.transport, headers=headers) as http:
            reply = await http.post(f"{fake.url}/v1/users/devices", json={"user": "alice"})
        return [device["label"] for device in reply.json()["devices"]]

    with FakeServer() as fake:
        phone = fake.enroll("alice", device="Phone").device
        fake.enroll("alice", device="Laptop")
        assert asyncio.run(labels(fake)) == ["Phone", "Laptop"]
        fake.client.delete("alice", device=phone)
        assert fake.login("alice", device="Phone").outcome == "not_enrolled"
        assert fake.login("alice", device="Laptop")
        with pytest.raises(NotFoundError):
            fake.lock("bob")


def test_nothing_of_it_counts_on_a_real_server(server, remote):
    remote.enroll("alice", voice(1))
    with FakeServer(remote.application().name) as fake:
        fake.enroll("alice")
        with pytest.raises(InvalidTokenError, match="not signed"):
            remote.redeem(fake.login("alice").token, "alice")
        with pytest.raises(UnauthorizedError):
            server.client(api_key=fake.api_key).devices("alice")
    with pytest.raises(NotAllowedError):
        testing._StandInClient(remote._link).enroll("bob", testing._speech("bob"))
    for name in (testing._CARD.name, testing._CARD.identity):
        assert "Cannot allow" in run_voxveil("serve", "--allow-model", name, status=2).stderr
