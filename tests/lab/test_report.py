"""The HTML report, in a real browser."""

import re
import shutil
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from support.corpora import made_up, run_json, save, study_inputs
from support.environment import require
from voxveil.lab.contract import Check
from voxveil.lab.leaks.audit import Auditor
from voxveil.lab.registry import lab_scheme
from voxveil.lab.report.advice import advice

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        yield browser.new_page(viewport={"width": 390, "height": 800})


def test_the_page_stands_alone_and_keeps_names_as_text(page, tmp_path):
    embeddings = save(tmp_path / "e.npz", made_up() | {f"s00/v0/{MARKUP}": np.zeros(192)})
    (tmp_path / "groups").write_text("".join(f"s{n:02}\t{MARKUP}\n" for n in range(6)))
    report = tmp_path / "report.html"
    result = run_json(
        "evaluate", "--embeddings", embeddings, "--model", "campplus", "--report", report,
        "--scheme", "plain", "--scheme", "bgv", "--groups", tmp_path / "groups",
    )  # fmt: skip
    assert [scheme["scheme"] for scheme in result["schemes"]] == ["plain", "bgv"]

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.text_content("main").count(MARKUP) >= 2
    costs, leaks = page.locator("table").all()[:2]
    assert "0 of 200" in costs.inner_text()
    assert leaks.locator("tbody tr td:nth-child(2)").all_inner_texts() == ["leaks", "no leak found"]


# Whatever is drawn past the page's edge, or is cut off by its own box.
HIDDEN = """[...document.querySelectorAll("main *")].filter(each => each.checkVisibility() && (
    each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1
)).map(each => each.outerHTML.slice(0, 80))"""
A4_BETWEEN_MARGINS = 680


def test_nothing_is_hidden_at_any_width_or_on_paper(page, tmp_path):
    vectors = {name: v * (name < "s10") for name, v in made_up().items()}
    groups = [f"s{n:02}\t{'mute' if n > 9 else 'Callers_' * 20}\n" for n in range(12)]
    (tmp_path / "groups").write_text("".join(groups))
    run_json(
        "evaluate", "--embeddings", save(tmp_path / "e.npz", vectors), "--model", "campplus",
        "--scheme", "plain", "--sample", "2", "--groups", tmp_path / "groups", "--cross-session",
        "--report", tmp_path / "report.html",
    )  # fmt: skip
    page.goto((tmp_path / "report.html").as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_BETWEEN_MARGINS, "height": 800})
    assert page.locator(".attacks").evaluate("table => table.checkVisibility()")
    assert page.evaluate(HIDDEN) == []
    page.emulate_media(media="screen")
    for width in (320, 390, 768, 900, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(HIDDEN) == [], width
    assert page.locator(".groups tr").last.inner_text().split("\t")[:2] == ["mute", "12 of 12"]
    run = page.inner_text(".run").splitlines()
    assert {version("voxveil"), "left out", "groups"} <= set(run)
    assert "Do not protect real voices with plain." in page.inner_text("#advice")


def test_two_speakers_give_no_rate_in_the_headline(page, tmp_path):
    embeddings, report = save(tmp_path / "e.npz", made_up(2)), tmp_path / "report.html"
    run_json("evaluate", "--embeddings", embeddings, "--threshold", "0.4", "--report", report)
    page.goto(report.as_uri())
    headline = page.locator("li").first.inner_text()
    assert "only 2 speakers, too few" in headline
    assert "0 of 36 tries" in headline
    assert "%" not in headline


def test_a_default_is_advised_unless_it_leaked(tmp_path):
    auditor = Auditor.prepare(*study_inputs(save(tmp_path / "e.npz", made_up()), "campplus"))

    def advised(*checks):
        scheme = replace(lab_scheme("zk-cosine"), audit=lambda voices: checks)
        return " ".join(advice(["zk-cosine"], [auditor.audit(scheme)])[0])

    held = Check("replay", "It is tried.", measure=0, control=1, limit=0, unit="share")
    assert re.match("For logins, choose zk-cosine.*found no leak", advised(held))
    assert "too little to settle" in advised(replace(held, control=0))
    assert re.match("zk-cosine leaked.*second time", advised(replace(held, measure=1)))
    assert "did not audit" in advice([], [])[0][1]


def test_an_audit_has_a_page_of_its_own(tmp_path):
    embeddings, report = save(tmp_path / "e.npz", made_up()), tmp_path / "audit.html"
    run_json("audit", "--scheme", "plain", "--embeddings", embeddings, "--report", report)
    assert "A thief reads the stored templates." in report.read_text()
