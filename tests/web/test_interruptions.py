"""Visitors who cancel or leave, and sites, servers and microphones that fail."""

import re

from support.browser import attempt, configure, last_event, worker_after
from support.visitors import ENROLLMENT, LOGIN, STRANGER

# Lets a test see whether the microphone is on.
WATCH_MICROPHONE = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (window.stream = await open(wanted));
}"""
ELEMENT = "document.querySelector('voxveil-login')"


def start_recording(page):
    page.get_by_role("button").press("Enter")
    page.get_by_role("meter").wait_for()
    assert page.evaluate("stream.active")


def test_nothing_is_recorded_unseen_or_after_a_cancel(visitor, microphone):
    page = visitor.open()
    page.evaluate(WATCH_MICROPHONE)
    visitor.enroll_from_python(page)
    microphone.plays()
    for stop in (
        "document.body.hidden = true",
        "document.body.style.visibility = 'hidden'",
        "element.remove()",
        "Object.defineProperty(document, 'hidden', { value: true, configurable: true })",
        "element.setAttribute('user', 'sample')",
    ):
        start_recording(page)
        page.evaluate(f"window.element = {ELEMENT}; void ({stop})")
        page.wait_for_function("!stream.active", timeout=5000)
        page.evaluate("""() => {
            document.body.hidden = document.body.style.visibility = "";
            delete document.hidden;
            document.body.append(element);
        }""")

    start_recording(page)
    page.get_by_role("button").blur()
    page.keyboard.press("Escape")
    page.get_by_text("Cancelled").wait_for()
    assert page.evaluate("stream.active") is False
    page.get_by_role("button").dblclick()
    page.get_by_role("meter").wait_for()
    page.evaluate("stream.getTracks()[0].dispatchEvent(new Event('ended'))")
    page.get_by_role("alert").get_by_text("not working").wait_for()

    for name, words in (("NotAllowed", "may not use"), ("NotFound", "No microphone was found")):
        page.evaluate(f"""() => {{ navigator.mediaDevices.getUserMedia = () =>
            Promise.reject(new DOMException("", "{name}Error")); }}""")
        assert words in attempt(page)
    assert visitor.client.export("sample").failures == 0
    page.set_viewport_size({"width": 320, "height": 568})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_cancel_does_not_wait_for_a_slow_server(visitor, context, microphone):
    page, held = visitor.open(), []
    visitor.enroll_from_python(page)
    microphone.plays(LOGIN)
    page.evaluate(f"void ({ELEMENT}.sendToken = (token) => (window.sent = token))")
    context.route("**/v1/logins/finish", lambda route: held.append(route))
    page.get_by_role("button").click()
    while not held:
        assert page.get_by_role("alert").text_content() == ""
        page.wait_for_timeout(50)
    page.get_by_role("button", name="Cancel").click()
    assert "Cancelled" in page.get_by_role("status").inner_text()

    # The next may start in the same breath as a cancel, and does not wait behind the first.
    outcomes = page.evaluate(
        """async (options) => {
            const { verify } = await import("/voxveil.js");
            const [first, second] = [new AbortController(), new AbortController()];
            const runs = [verify({ ...options, signal: first.signal }), verify(options)];
            first.abort("first");
            const onStatus = ({ step }) => step === "listening" && second.abort("second");
            runs.push(verify({ ...options, signal: second.signal, onStatus }));
            return (await Promise.allSettled(runs)).map(({ reason }) => reason.code ?? reason);
        }""",
        {"server": visitor.url, "ticket": visitor.ticket("verify")},
    )
    assert outcomes == ["first", "busy", "second"]
    assert page.evaluate("window.sent") is None


def test_success_waits_for_the_sites_answer(visitor, microphone):
    page = visitor.open()
    visitor.enroll_from_python(page)
    microphone.plays(LOGIN)
    page.evaluate("""() => {
        const answers = [
            () => Promise.reject(new TypeError("Failed to fetch")),
            () => new Response("", { status: 401 }),
            () => (document.body.hidden = true) && new Promise((done) => setTimeout(done, 300)),
        ];
        window.tokens = [];
        document.querySelector("voxveil-login").sendToken = (token) =>
            answers[tokens.push(token) - 1]();
    }""")
    assert "site did not answer" in attempt(page)
    assert "did not accept" in attempt(page)
    assert "401" in last_event(page)["detail"]
    assert "accepted" in attempt(visitor.open(page=page))
    cut, refused, accepted = page.evaluate("tokens")
    assert cut == refused != accepted == last_event(page)["token"]


def test_a_lock_is_announced_at_once_and_counts_down(visitor, microphone):
    page = visitor.open()
    visitor.enroll_from_python(page)
    visitor.client.enroll("sample", ENROLLMENT[:2])
    for _ in range(4):
        assert visitor.client.verify("sample", STRANGER).outcome == "rejected"
    microphone.plays(STRANGER)
    assert attempt(page) == "The voice did not match. Too many failed attempts."
    assert attempt(visitor.open(page=page)) == "Too many failed attempts."
    timer = page.get_by_role("timer")
    seconds = int(re.fullmatch(r"Try again in (\d+) seconds.", timer.inner_text())[1])
    timer.get_by_text(f"in {seconds - 2} seconds").wait_for()
    page.evaluate("void (Date.now = () => 2 ** 45)")
    page.get_by_text("Too many").wait_for(state="detached")


def test_downloads_that_are_damaged_or_stall(visitor, context, folder, microphone):
    hurry = "{const wait = setTimeout; self.setTimeout = (f, ms) => wait(f, ms > 15e3 ? 3e3 : ms)}"
    graph = next(folder.glob("graph-*.onnx"))
    whole = graph.read_bytes()
    page = visitor.open()
    visitor.enroll_from_python(page)
    microphone.plays()
    try:
        graph.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        with worker_after(hurry, folder):
            assert "is damaged" in attempt(page)
    finally:
        graph.write_bytes(whole)
    context.route("**/graph-*.onnx", lambda route: None)
    configure(page, seconds=20)
    assert "did not download" in attempt(page)
    assert "has stalled" in last_event(page)["detail"]


def test_speech_is_recorded_while_the_model_downloads(visitor, context, site, microphone):
    page, held = visitor.open(), []
    page.evaluate(WATCH_MICROPHONE)
    visitor.enroll_from_python(page)
    microphone.plays(LOGIN)
    context.route("**/graph-*.onnx", lambda route: held.append(route))
    start_recording(page)
    page.wait_for_function("!stream.active")
    while not held:
        page.wait_for_timeout(50)
    held[0].continue_()
    page.get_by_text("was accepted").wait_for()

    site[1].clear()
    page.evaluate("async () => (await import('/voxveil.js')).preload()")
    assert [path[:7] for path in site[1] if path != "/model.json"] == ["/prompt"]
