"""Every example in docs/lab.md, on a few speakers."""

import re
import tomllib

from support.corpora import PLUGIN, copy_speakers, install_plugin
from support.docs import blocks_of, run_page
from support.environment import ROOT
from voxveil.lab.registry import BUILT_IN

PAGE = "docs/lab.md"
CHECKS = "server", "database", "device", "linking", "modified client", "replay"


def documented(scheme):
    """A verdict for each check, from the last column of the scheme's row."""
    (cell,) = re.findall(rf"^\| `{scheme}` .* \| (.*) \|$", (ROOT / PAGE).read_text(), re.MULTILINE)
    leaks, _, untested = (part.split(", ") for part in cell.partition("; not tested: "))
    verdicts = dict.fromkeys(CHECKS if cell == "all" else leaks, "leaks")
    verdicts |= dict.fromkeys(untested, "not tested")
    return [verdicts.get(check, "no leak found") for check in CHECKS]


def found(scheme, output):
    """Three speakers show every leak, but are too few to rule one out by statistics."""
    verdict = "leaks|no leak found|inconclusive|not tested"
    row = re.search(rf"^{scheme}(?: +(?:{verdict})){{7}}$", output, re.MULTILINE)[0]
    *statistical, forgery, replay, _ = re.findall(verdict, row)
    return [
        *(each.replace("inconclusive", "no leak found") for each in statistical),
        forgery,
        replay,
    ]


def test_the_examples_run(tmp_path, voices, model_folder, monkeypatch):
    for name, value in install_plugin(tmp_path / "site").items():
        monkeypatch.setenv(name, str(value))
    copy_speakers(tmp_path / "speech/eval", voices, speakers=3, clips=7)
    copy_speakers(tmp_path / "speech/background", voices[3:], speakers=12, clips=2)
    quicker = {
        "--audio speech/eval": "--audio speech/eval --cache cache",
        "evaluate --audio": "evaluate --sample 2 --audio",
        "--out fmpm.npz": "--out fmpm.npz --classifier gmm --generations 1 --population 6",
        "pip install ./": f"test -d {ROOT}/",
    }
    output = run_page(PAGE, tmp_path, quicker)
    assert "The server now uses it." in output
    assert "was not audited" not in output
    for scheme in BUILT_IN:
        assert re.search(rf"^{scheme} .* of 2 ", output, re.MULTILINE), scheme
        assert found(scheme, output) == documented(scheme), scheme
    assert "masked-gmm-spoc" in (tmp_path / "report.html").read_text()


def test_the_entry_points_shown_are_the_examples():
    ((_, shown),) = blocks_of(PAGE, "toml")
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    assert tomllib.loads(shown) == {"project": {"entry-points": project["entry-points"]}}
