"""The browser client in Chromium, beside the Python client on the same server and speech."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import SPEECH, Row
from support.browser import FakeMicrophone, chromium, embed_in, example, new_ticket, static_site
from support.microphones import playing
from support.prompts import spoken
from support.servers import ServerProcess
from support.signals import RATE, decoded
from voxveil.audio.speech import read_speech
from voxveil.models.loading import load_model

RUNS = 3
LINK = {
    "offline": False,
    "latency": 40,
    "downloadThroughput": 10e6 / 8,
    "uploadThroughput": 10e6 / 8,
}
ISOLATING = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
# Notes when the worker receives each block of samples, so the wait includes the speech detector.
STAMP_SAMPLES = """() => {
    const { set } = Object.getOwnPropertyDescriptor(MessagePort.prototype, "onmessage");
    const stamping = (handler) => (event) => {
        const now = performance.timeOrigin + performance.now();
        if (event.data instanceof Float32Array) self.lastSample = now;
        handler(event);
    };
    Object.defineProperty(MessagePort.prototype, "onmessage", {
        set(handler) { set.call(this, stamping(handler)); },
    });
}"""
RUN = """async ([action, options]) => {
    const onPrompt = options.prompt && (({ digits }) => read(digits));
    await (await import("/voxveil.js"))[action]({ ...options, onPrompt });
    return performance.timeOrigin + performance.now();
}"""
# The recording ends in mid-speech, so the microphone closes on the last word.
TIME_ENROLLMENT = """() => new Promise((resolve, reject) => {
    let closed;
    const { stop } = MediaStreamTrack.prototype;
    MediaStreamTrack.prototype.stop = function () {
        closed = performance.now();
        stop.call(this);
    };
    addEventListener("voxveil-enrolled", () => resolve((performance.now() - closed) / 1000));
    addEventListener("voxveil-failed", ({ detail }) => reject(new Error(JSON.stringify(detail))));
    document.querySelector("[mode=enroll]").shadowRoot.querySelector("button").click();
})"""
DOWNLOADED = """() => {
    const files = performance.getEntriesByType("resource");
    const large = files.filter(({ name }) => /[.](onnx|wasm)$/.test(name));
    const total = (field) => large.reduce((sum, file) => sum + file[field], 0);
    return [total("encodedBodySize"), total("duration") / 1000];
}"""


def rows() -> Iterator[Row]:
    recordings, model = sorted((SPEECH / "eval/700").iterdir()), load_model()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        server, microphone = ServerProcess(folder / "server").start(), FakeMicrophone(folder)
        try:
            python = _python_wait(server, folder, recordings)
            with chromium(microphone) as browser:
                for label, headers in (("one thread", None), ("isolated, threads", ISOLATING)):
                    with static_site(folder / "site", model, headers) as (site, served):
                        page = browser.new_context(permissions=["microphone"]).new_page()
                        wait, read = _browser_waits(page, site, server, microphone, recordings)
                        feature = "Wait for the verdict after 5 s of speech"
                        yield Row(feature, f"browser, {label}", wait, "ms", "Python", python, 4)
                        feature = "Wait for the verdict after nine digits"
                        yield Row(feature, f"browser, {label}", read, "ms", at_most=300)
                        if not headers:
                            yield from _other_rows(page, served, folder / "site", model)
                        page.context.close()
                yield from _first_visit(browser, folder, microphone, recordings)
        finally:
            server.stop()


def _python_wait(server: ServerProcess, folder: Path, recordings: list[Path]) -> float:
    samples, waits = np.concatenate([decoded(path) for path in recordings[4:7]]), []
    with server.client(home=folder / "home", keys=folder / "keys") as client:
        client.enroll("python", recordings[:4])
        with playing(samples, speed=3) as card:
            for _ in range(5):
                if not client.verify("python", ticket=client.ticket("python", "verify")):
                    raise RuntimeError("The owner was not accepted.")
                waits.append(1000 * (time.perf_counter() - card.last_delivery))
    return statistics.median(waits)


def _browser_waits(page, site: str, server, microphone, recordings: list[Path]) -> list[float]:
    key = server.new_key(origins=[site])
    time.sleep(1)  # until the server has reread the origins

    def run(action: str, seconds: float, **more: bool) -> float:
        ticket = new_ticket(server.url, key, "owner", action)
        options = {"server": server.url, "ticket": ticket, "seconds": seconds}
        return page.evaluate(RUN, [action, options | more])

    def wait(**more: bool) -> float:
        return statistics.median(
            run("verify", 5, **more) - worker.evaluate("lastSample") for _ in range(RUNS)
        )

    page.expose_function("read", lambda digits: microphone.plays(spoken(SPEECH, digits)))
    page.goto(site)
    microphone.plays(*recordings[:4])
    run("enroll", 8)
    worker = next(worker for worker in page.workers if worker.url.endswith("worker.js"))
    worker.evaluate(STAMP_SAMPLES)
    microphone.plays(*recordings[4:7])
    free = wait()
    microphone.plays(spoken(SPEECH, "0123456789" * 2), spoken(SPEECH, "9876543210"))
    run("enroll", 8)
    return [free, wait(prompt=True)]


def _first_visit(browser, folder: Path, microphone, recordings: list[Path]) -> Iterator[Row]:
    """The example's enrolment with an empty cache. Its page may not download ahead."""
    microphone.plays(*recordings[:5])
    with example(folder) as (site, _), browser.new_context(permissions=["microphone"]) as context:
        page = context.new_page()
        context.request.post(f"{site}/api/sign-up", data={"name": "ada", "password": "secret"})
        script = context.request.get(f"{site}/page.js").text().replace("preload().catch", "void ")
        page.route(
            "**/page.js", lambda route: route.fulfill(body=script, content_type="text/javascript")
        )
        page.goto(site)
        page.unroute("**/page.js")
        session = context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", LINK)
        page.get_by_role("checkbox", name="I agree").check()
        wait = page.evaluate(TIME_ENROLLMENT)
        worker = next(worker for worker in page.workers if worker.url.endswith("worker.js"))
        size, seconds = worker.evaluate(DOWNLOADED)
    if size / seconds > LINK["downloadThroughput"]:
        raise RuntimeError("The link was not shaped.")
    feature = "First visit at 10 Mbit/s"
    yield Row(f"{feature}: enrolled after the last word", "browser", wait, "s", at_most=3)
    yield Row(f"{feature}: downloaded", "browser", size / 1e6, "MB")


def _other_rows(page, served: list[str], site: Path, model) -> Iterator[Row]:
    downloads = sum(path.startswith("/graph-") for path in served)
    yield Row(f"Model downloads in {2 * RUNS + 2} uses", "browser", downloads, "times", at_most=1)
    script = sum((site / f"{name}.js").stat().st_size for name in ("voxveil", "worker", "recorder"))
    yield Row("Our script, uncompressed", "browser", script / 1000, "kB", at_most=100)
    for seconds, speakers in ((5, 8), (50, 1)):
        gaps = []
        for speaker in sorted((SPEECH / "eval").iterdir())[:speakers]:
            samples = np.concatenate([decoded(path) for path in sorted(speaker.iterdir())[:10]])
            speech = read_speech((samples, RATE), max_seconds=seconds)
            gaps.append(1 - embed_in(page, speech.samples) @ model.probe(speech))
        feature = f"1 − cosine with Python's embedding of {seconds} s, worst"
        yield Row(feature, "browser", float(max(gaps)), "", at_most=0.001)
