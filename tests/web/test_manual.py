"""The steps of docs/browser.md, followed from the shell to an accepted login."""

import json
import re
import shutil

import pytest

from support.browser import WEB, ask_for, new_ticket, require_node, serving, wait_for_origin
from support.docs import blocks_of, run_page
from support.environment import ROOT
from support.prompts import spoken
from support.servers import ServerProcess

PAGE = "docs/browser.md"


@pytest.fixture
def server(tmp_path):
    server = ServerProcess(tmp_path / "server").start()
    yield server
    server.stop()


@pytest.fixture
def site(tmp_path, server, model_folder, prompt_models):
    """A clone's `web` folder, with its packages installed, served as a site."""
    require_node()
    shutil.copytree(WEB, tmp_path / "web", ignore=shutil.ignore_patterns("node_modules", "dist"))
    (tmp_path / "web/node_modules").symlink_to(WEB / "node_modules")
    for name in ("LICENSE", "NOTICE", "src"):
        (tmp_path / name).symlink_to(ROOT / name)
    policy = f"script-src 'self' 'wasm-unsafe-eval'; connect-src 'self' {server.url}"
    assert policy.partition(";")[0] in (ROOT / PAGE).read_text()
    with serving(tmp_path, {"Content-Security-Policy": policy}) as (url, _):
        yield url


def test_a_site_made_as_the_page_says(
    site, server, context, microphone, speech_folder, tmp_path, monkeypatch
):
    # `npm ci` needs the network, and test_example.py runs the example.
    changes = {"npm ci && ": "", "https://shop.example": site}
    with monkeypatch.context() as patch:
        for name, value in server.env.items():
            patch.setenv(name, value)
        printed = run_page(PAGE, tmp_path, changes, skip=["run.py"])
    key = re.search(rf"\b{server.api_key.split('_')[0]}_\S+", printed)[0]

    def ticket(purpose):
        return new_ticket(server.url, key, "alice", purpose)

    wait_for_origin(server.url, ticket("verify"), site)

    ((_, html),), ((_, login), (_, functions)) = blocks_of(PAGE, "html"), blocks_of(PAGE, "js")
    (tmp_path / "index.html").write_text(html.replace("https://voice.shop.example", server.url))
    (tmp_path / "static/login.js").write_text(login)
    given = f"const [server, ticket] = {json.dumps([server.url, ticket('verify')])};"
    (tmp_path / "functions.js").write_text(given + functions)
    context.route("**/voice/ticket", lambda route: route.fulfill(body=ticket("verify")))
    context.route("**/voice/token", lambda route: route.fulfill())
    page = context.new_page()
    page.goto(site)
    with page.expect_console_message(lambda message: message.text.startswith("not_enrolled")):
        page.add_script_tag(url="/functions.js", type="module")

    microphone.plays(*(spoken(speech_folder, row) for row in ("0123456789" * 2, "9876543210")))
    page.evaluate(
        "async (options) => (await import('/static/voxveil/voxveil.js')).enroll(options)",
        {"server": server.url, "ticket": ticket("enroll"), "seconds": 8},
    )
    microphone.plays(spoken(speech_folder, "407219583"))
    ask_for(page, "407219583", server.folder / "data/voxveil.db")
    page.evaluate("""() => addEventListener(
        "voxveil-accepted", ({ detail }) => (sessionStorage.token = detail.token), true)""")
    with page.expect_request("**/voice/token"):
        page.get_by_role("button", name="Record").click()
    page.wait_for_url("**/account")
    with server.client(api_key=key) as client:
        assert client.redeem(page.evaluate("sessionStorage.token"), "alice").prompt
