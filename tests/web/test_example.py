"""examples/web-login from sign-up to login, with real speech as the microphone."""

import json
from collections import Counter

import httpx
import pytest

from support.browser import attempt, example

PASSWORD = "correct horse"
NAME = "Zoë <b>"


@pytest.fixture(scope="module")
def urls(tmp_path_factory, model_folder):
    with example(tmp_path_factory.mktemp("example")) as urls:
        yield urls


def submit_password(page, button):
    page.get_by_label("Name").fill(NAME)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name=button).click()
    page.get_by_role("button", name="Start").wait_for()


def test_the_owner_gets_in_and_nothing_but_the_protocol_leaves(urls, context, microphone, people):
    site, server = urls
    enrolment, owner, stranger = people
    requests, faults = [], []
    context.on("request", lambda request: requests.append(request))
    context.on("weberror", lambda error: faults.append(error))
    page = context.new_page()
    page.on("websocket", lambda socket: faults.append(socket))
    page.goto(site)
    submit_password(page, "Sign up")

    # By keyboard alone. Without consent nothing starts, and the focus goes to the box.
    microphone.plays(*enrolment)
    page.get_by_role("button", name="Start").press("Enter")
    page.get_by_role("alert").get_by_text("Tick the box").wait_for()
    for key in ("Space", "Tab", "Enter"):
        page.keyboard.press(key)
    page.get_by_role("meter", name="Microphone level").wait_for()
    page.get_by_role("progressbar", name="seconds of speech needed").wait_for()
    page.get_by_role("status").get_by_text("is set up").wait_for()

    page.get_by_role("button", name="Log out").click()
    submit_password(page, "Log in")
    microphone.plays()
    assert "not muted" in attempt(page)
    assert not any("/logins/" in request.url for request in requests)
    microphone.plays(*stranger)
    assert "did not match" in attempt(page)
    assert page.request.post(f"{site}/api/ticket/enroll").status == 403
    microphone.plays(*owner)
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("heading", name=f"Welcome, {NAME}").wait_for()

    assert not faults
    assert all(request.url.startswith((f"{site}/", f"{server}/")) for request in requests)
    assert not any("?" in request.url for request in requests)
    fetched = Counter(request.url for request in requests)
    assert [count for url, count in fetched.items() if url.endswith((".onnx", ".wasm"))] == [1] * 4
    bodies = {}
    for request in requests:
        if request.post_data_buffer not in (None, b"{}"):
            path = httpx.URL(request.url).path
            bodies.setdefault(path, []).append(request.post_data_buffer)
    assert [len(body) for body in bodies.pop("/v1/logins/start")] == [248] * 2
    assert [len(body) for body in bodies.pop("/v1/logins/finish")] == [14 * 196 + 128] * 2
    assert all(len(body) < 700 for sent in bodies.values() for body in sent)
    assert {path: set(json.loads(body)) for path, (body,) in bodies.items()} == {
        "/api/sign-up": {"name", "password"},
        "/api/log-in": {"name", "password"},
        "/api/voice": {"token"},
        "/v1/enrolments": {
            *("user", "device", "scheme", "model", "public_key", "secret", "label"),
            *("replaces", "signatures"),
        },
        "/v1/tickets/describe": {"enrolling"},
    }

    # The accepted token is no use in another session, even with the password.
    with httpx.Client(base_url=f"{site}/api") as thief:
        thief.post("/log-in", json={"name": NAME, "password": PASSWORD}).raise_for_status()
        copied = thief.post("/voice", json=json.loads(bodies["/api/voice"][0]))
        assert "another login" in copied.text


def test_the_second_step_needs_a_real_token_or_the_recovery_code(urls):
    with httpx.Client(base_url=f"{urls[0]}/api") as visitor:
        account = {"name": "bob", "password": PASSWORD}
        assert visitor.post("/ticket/verify").status_code == 401
        code = visitor.post("/sign-up", json=account).json()["recovery"]
        assert visitor.post("/sign-up", json=account | {"name": " bob"}).status_code == 409
        assert visitor.post("/log-in", json=account | {"password": "x"}).status_code == 401
        visitor.post("/log-in", json=account)
        assert visitor.post("/voice", json={"token": "a.b.c"}).status_code == 401
        assert visitor.post("/recover", json={"code": "0" * 16}).status_code == 401
        assert visitor.get("/state").json()["confirmed"] is False
        visitor.post("/recover", json={"code": code})
        assert "ticket" in visitor.post("/ticket/enroll").json()
