"""The examples of docs/models.md and docs/audio.md, with a few speakers for the forty."""

import pytest

from support.corpora import copy_speakers
from support.docs import run_page
from support.environment import ROOT


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("docs/models.md", ["owner-login.ogg 0.", "stranger.ogg"]),
        ("docs/audio.md", ["8.32\n", "| telephone | 0 of 3 |"]),
    ],
)
def test_the_examples_run(page, printed, voices, model_folder, tmp_path):
    copy_speakers(tmp_path / "speech/eval", voices, speakers=2, clips=6)
    for name in ("scripts", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    output = run_page(page, tmp_path)
    assert all(text in output for text in printed), output
