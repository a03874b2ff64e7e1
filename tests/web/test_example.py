"""examples/web-login from sign-up to login, with real speech as the microphone."""

import json
import re
from collections import Counter

import httpx
import pytest

from support.browser import ask_for, attempt, example, last_event
from support.prompts import spoken

PASSWORD = "correct horse"
NAME = "Zoë <b>"
DIGITS = "407219583"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("example")


@pytest.fixture(scope="module")
def urls(data, model_folder, prompt_models):
    with example(data) as urls:
        yield urls


def submit_password(page, button, name=NAME):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name=button).dblclick()
    page.get_by_role("heading", name=name).wait_for()
    assert page.locator("#problem").text_content() == ""


def test_the_owner_gets_in_and_nothing_but_the_protocol_leaves(
    urls, data, context, microphone, speech_folder
):
    site, server = urls
    requests, faults = [], []
    context.on("request", lambda request: requests.append(request))
    context.on("weberror", lambda error: faults.append(error))
    page = context.new_page()
    page.on("websocket", lambda socket: faults.append(socket))
    page.goto(site)
    submit_password(page, "Sign up")

    # By keyboard alone. Without consent nothing starts, and the focus goes to the box.
    microphone.plays(*(spoken(speech_folder, row) for row in ("0123456789" * 2, "9876543210")))
    page.get_by_role("button", name="Start").press("Enter")
    page.get_by_role("alert").get_by_text("Tick the box").wait_for()
    for key in ("Space", "Tab"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Start").press("Enter")
    page.get_by_role("meter", name="Microphone level").wait_for()
    page.get_by_role("progressbar", name="seconds of speech needed").wait_for()
    page.get_by_role("status").get_by_text("is set up").wait_for()
    page.get_by_role("listitem").get_by_text(re.compile("(Chrome|Firefox) on")).wait_for()

    page.get_by_role("button", name="Log out").click()
    submit_password(page, "Log in")
    (database,) = data.glob("*/data/voxveil.db")
    ask_for(page, DIGITS, database)
    microphone.plays(spoken(speech_folder, DIGITS, "george"))
    assert "did not match" in attempt(page)
    assert (
        page.evaluate("async () => (await fetch('/api/ticket/enroll', {method: 'POST'})).status")
        == 403
    )
    ask_for(page, DIGITS, database)
    microphone.plays(spoken(speech_folder, DIGITS))
    assert "accepted" in attempt(page)
    page.get_by_role("heading", name=f"Welcome, {NAME}").wait_for()

    # Nothing overwrites the voice unasked.
    page.get_by_role("button", name="Set up this browser").wait_for()
    assert not page.get_by_role("button", name="Start").is_visible()
    with httpx.Client(base_url=f"{site}/api") as thief:
        thief.post("/log-in", json={"name": NAME, "password": PASSWORD}).raise_for_status()
        assert thief.post("/voice", json={"token": last_event(page)["token"]}).status_code == 400
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Start").wait_for()
    assert page.get_by_role("listitem").count() == 0

    assert not faults
    if context.browser.browser_type.name == "chromium":  # Firefox does not show a worker's bodies
        check_traffic(requests, site, server)


def check_traffic(requests, site, server):
    assert all(request.url.startswith((f"{site}/", f"{server}/")) for request in requests)
    assert not any("?" in request.url for request in requests)
    fetched = Counter(request.url for request in requests)
    assert [count for url, count in fetched.items() if url.endswith((".onnx", ".wasm"))] == [1] * 5
    bodies = {}
    for request in requests:
        if request.post_data_buffer not in (None, b"{}"):
            path = httpx.URL(request.url).path
            bodies.setdefault(path, []).append(request.post_data_buffer)
    assert [len(body) for body in bodies.pop("/v1/logins/start")] == [248] * 2
    assert [len(body) for body in bodies.pop("/v1/logins/finish")] == [14 * 196 + 128] * 2
    assert all(len(body) < 700 for sent in bodies.values() for body in sent)
    fields = {
        path: {key for body in sent for key in json.loads(body)} for path, sent in bodies.items()
    }
    assert fields == {
        "/api/sign-up": {"name", "password"},
        "/api/log-in": {"name", "password"},
        "/api/log-out": {"user"},
        "/api/voice": {"token"},
        "/api/revoke": {"user", "device"},
        "/v1/enrolments": {
            *("user", "device", "scheme", "model", "public_key", "secret", "label", "consent"),
            *("replaces", "signatures"),
        },
        "/v1/logins/prompt": {"device", "signature", "misread"},
        "/v1/tickets/describe": {"enrolling"},
    }


def test_a_tab_that_shows_another_account_changes_nothing(urls, context):
    first, second = context.new_page(), context.new_page()
    for page in (first, second):
        page.goto(urls[0])
    submit_password(first, "Sign up", "ada")
    code = first.locator("code").inner_text()
    first.reload()
    first.get_by_text(code).wait_for()
    submit_password(second, "Sign up", "ivy")
    assert "another account" in attempt(first)
    first.get_by_role("button", name="Save", exact=True).click()
    first.locator("#problem").get_by_text("Another account").wait_for()


def test_the_second_step_needs_a_real_token_or_the_recovery_code(urls):
    def prompt():
        headers = {"Authorization": f"Bearer {visitor.post('/ticket/verify').json()['ticket']}"}
        return httpx.post(f"{urls[1]}/v1/tickets/describe", json={}, headers=headers).json()[
            "prompt"
        ]

    with httpx.Client(base_url=f"{urls[0]}/api") as visitor:
        account, waiver = {"name": "bob", "password": PASSWORD}, {"user": "bob", "waived": True}
        assert visitor.post("/ticket/verify").status_code == 401
        visitor.post("/sign-up", json=account)
        code = visitor.get("/state").json()["recovery"]
        assert visitor.post("/sign-up", json=account | {"name": " bob"}).status_code == 409
        assert visitor.post("/log-in", json=account | {"password": "x"}).status_code == 401
        visitor.post("/log-in", json=account)
        assert visitor.post("/voice", json={"token": "a.b.c"}).status_code == 400
        assert visitor.post("/recover", json={"code": "0" * 16}).status_code == 401
        assert visitor.post("/waive", json=waiver).status_code == 403
        assert prompt() == "required"
        assert visitor.get("/state").json()["confirmed"] is False

        visitor.post("/recover", json={"code": f" {code[:8].upper()}-{code[8:]}"})
        assert "ticket" in visitor.post("/ticket/enroll").json()
        assert visitor.get("/state").json()["recovery"] not in (None, code)
        visitor.post("/waive", json=waiver)
        visitor.post("/log-in", json=account)
        assert prompt() == "waived"
        assert visitor.post("/recover", json={"code": code}).status_code == 401


def test_the_large_files_are_sent_compressed(urls):
    url = f"{urls[0]}/voxveil/onnxruntime.wasm"
    packed, plain = (
        httpx.get(url, headers={"Accept-Encoding": way}) for way in ("gzip", "identity")
    )
    assert packed.content == plain.content
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
