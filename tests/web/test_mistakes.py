"""A site's mistakes: the visitor gets a short sentence, and the developer the cause."""

import pytest

from support.browser import attempt, configure, last_event, new_ticket, serving, worker_after
from support.servers import free_port
from support.voices import echo_client, voice
from voxveil.api.logins import MAX_DEVICES

SETUP = "Voice login is not working on this site. Please log in another way."


def cause_of(page, told=SETUP, **attributes):
    configure(page, **attributes)
    assert told in attempt(page)
    return last_event(page)["detail"]


def test_wrong_attributes_are_named_before_any_download(visitor, site, server, folder):
    page, logged = visitor.open(), []
    page.on("console", lambda message: logged.append(message.text))
    site[1].clear()
    assert "not set up in this browser" in attempt(page)
    others = new_ticket(server.url, server.api_key, "a", "verify")
    (folder / "unexported").mkdir()
    for name in ("worker.js", "onnxruntime.js"):
        (folder / "unexported" / name).symlink_to(folder / name)
    for attributes, cause in [
        ({"server": f"{server.url}/v1"}, f"Use {server.url}, not"),
        ({"server": "voice.example"}, "not a Voxveil server"),
        ({"server": site[0].replace("localhost", "127.0.0.1")}, "not a Voxveil server"),
        ({"server": "http://voice.example"}, "https://"),
        ({"server": "localhost:8000"}, "https://"),
        ({"server": "https://["}, "https://"),
        ({"assets": server.url}, "this page's origin"),
        ({"assets": "/elsewhere"}, "/elsewhere/worker.js answers 404"),
        ({"assets": "/unexported"}, "export-web"),
        ({"ticket": others}, "origin"),
        ({"ticket": "<h1>Bad Gateway</h1>"}, "Bad Gateway"),
        ({"ticket": server.api_key}, "API key"),
        ({"ticket": visitor.ticket("enroll")}, "is to enroll"),
        ({"seconds": "four"}, "`seconds`"),
        ({"mode": "enrol"}, '`mode` is "enrol"'),
    ]:
        visitor.open(page=page, assets=".")
        assert cause in cause_of(page, **attributes), attributes
    assert any('`mode` is "enrol"' in line for line in logged)
    assert not any(server.api_key[-20:] in line for line in logged)

    visitor.open(page=page)
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert nowhere in cause_of(page, "cannot be reached", server=nowhere)
    cause_of(page, "expired", server=server.url, ticket=visitor.ticket("verify")[:-8] + "0" * 8)
    cause_of(visitor.open("enroll", page), "another account", user="somebody else")
    assert not any(path.endswith((".onnx", ".wasm")) for path in site[1])


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (None, "does not accept the origin http://localhost"),
        ("default-src 'self' 'wasm-unsafe-eval'", "connect-src"),
        ("script-src 'self'", "wasm-unsafe-eval"),
        ("worker-src 'none'", "worker-src"),
    ],
)
def test_an_origin_or_a_policy_that_blocks_is_named(visitor, context, folder, policy, cause):
    with serving(folder, policy and {"Content-Security-Policy": policy}) as (url, _):
        page = context.new_page()
        page.goto(url)
        assert cause in cause_of(visitor.open(page=page))


def test_properties_work_as_frameworks_set_them(visitor, context, site, folder):
    (folder / "early.html").write_text("""<!doctype html><html lang="de"><voxveil-login>
        </voxveil-login><script>
        Object.assign(document.querySelector("voxveil-login"), {
            words: { start: "Los", no_ticket: "Kein <Ticket>." },
            getTicket() { throw new Error("Logged out."); },
        });
        </script><script type="module" src="voxveil.js"></script>""")
    page = context.new_page()
    page.goto(f"{site[0]}/early.html")
    page.get_by_role("button", name="Los").wait_for()
    assert page.locator("section").get_attribute("lang") == "de"
    assert "Logged out." in cause_of(visitor.open(page=page), "Kein <Ticket>.")
    assert last_event(page)["cause"] == "Logged out."
    page.evaluate("void (document.querySelector('voxveil-login').getTicket = () => fetch('/no'))")
    assert "/no answers 404" in cause_of(page, "Kein <Ticket>.")
    # React 19 sets a property only if a new element has it.
    assert page.evaluate("""["getTicket", "sendToken", "words"]
        .every((name) => name in document.createElement("voxveil-login"))""")


def test_a_full_disk_or_account_is_explained_before_anybody_speaks(visitor, site, tmp_path, folder):
    page = visitor.open("enroll")
    full = (
        'IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError") };'
    )
    site[1].clear()
    with worker_after(full, folder):
        assert "QuotaExceededError" in cause_of(page, "does not let the site keep")
    for number in range(MAX_DEVICES):
        with echo_client(visitor.url, home=tmp_path / str(number)) as device:
            device.enroll("sample", voice(1), ticket=visitor.ticket("enroll"))
    assert "20 devices" in cause_of(page, "Remove one of its devices")
    assert not any(path.endswith((".onnx", ".wasm")) for path in site[1])
