"""The examples and links of the manual."""

import json
import re
import shutil
from pathlib import Path

import pytest
import soundfile
from typer.main import get_command

from support.certificates import write_certificate
from support.docs import blocks_of, run_page
from support.environment import ROOT
from support.servers import free_port
from voxveil.cli.app import app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture
def recordings(tmp_path, voices, model_folder):
    """A folder with the files that the examples name."""
    clips = {"a1": 0, "a2": 1, "a3": 2, "attempt": -1}
    for name, index in clips.items():
        soundfile.write(tmp_path / f"{name}.wav", *soundfile.read(voices[0][index]))
    return tmp_path


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "True\nalice\n"),
        ("docs/commands.md", '"outcome": "accepted"'),
        ("docs/python.md", "Welcome\n['laptop']\n"),
        ("docs/integration.md", "passed: True"),
        ("docs/operations.md", "key-backup/"),
    ],
)
def test_the_examples_run(page, printed, recordings):
    port = free_port()
    ports = {":8000": f":{port}", "voxveil serve": f"voxveil serve --port {port}"}
    assert printed in run_page(page, recordings, ports, skip=["pip install"])


def test_the_production_example_serves_over_tls_from_postgresql(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    ((_, example),) = [b for b in blocks_of("docs/operations.md", "sh") if "--tls-cert" in b[1]]
    certificate, _ = write_certificate(tmp_path)
    port = free_port()
    here = {
        'pip install ".[postgres]"': "",
        re.search(r"postgresql://\S+", example)[0]: postgres.new_database(),
        "/etc/voxveil": tmp_path,
        "0.0.0.0 --port 443 --workers 4": f"127.0.0.1 --port {port} --workers 2",
        "# or --behind-proxy": f"& curl --silent --cacert {certificate} --retry 100 "
        f"--retry-delay 1 --retry-connrefused https://127.0.0.1:{port}/ready",
    }
    printed = run_page("docs/operations.md", tmp_path, here, skip=["voxveil keys"])
    assert f"https://voice.example.com:{port}" in printed
    assert '{"status":"ready"}' in printed


def test_the_benchmark_command_prints_a_table_and_json(tmp_path):
    """With a suite of one row, since the real ones take a quarter of an hour."""
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks", ignore=lambda *_: ["suites"])
    (suites := tmp_path / "benchmarks/suites").mkdir()
    (suites / "__init__.py").touch()
    (suites / "small.py").write_text(
        "from benchmarks.harness import Row\n"
        "def rows(): yield Row('Job', 'Python', 3, 'ms', 'peer', 4, at_most=0.5)"
    )
    printed = run_page("docs/benchmarks.md", tmp_path, {"pip install": "#"})
    assert "| Job | Python | 3 ms | peer: 4 ms | 0.75 | ≤ 0.5, **missed** |" in printed
    assert json.loads((tmp_path / "results.json").read_text())[0]["met"] is False


def every_command(command, words=("voxveil",)):
    yield words, command
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from every_command(command.get_command(None, name), (*words, name))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_named_in_the_text_exist_with_their_options(page):
    commands = dict(every_command(get_command(app)))
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for words in map(str.split, re.findall(r"`(voxveil\s[^`]+)`", prose)):
        named = max((name for name in commands if tuple(words[: len(name)]) == name), key=len)
        assert len(named) > 1 or words[1] in ("COMMAND", "--help"), words
        options = {flag for p in commands[named].params for flag in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options | {"--help"}, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    for _, text in blocks_of(page, "text", "console", "bash"):
        assert not re.search(r"^(\$ )?(voxveil|python|pip) ", text, re.MULTILINE)


def test_ci_ends_with_the_readmes_test_command():
    command = (ROOT / ".ci/run").read_text().splitlines()[-1]
    assert any(command in text.splitlines() for _, text in blocks_of("README.md", "sh"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / Path(path) if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
