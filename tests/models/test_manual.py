"""The examples of docs/models.md and docs/audio.md."""

import pytest

from support.docs import run_page


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("docs/models.md", ["owner-login.ogg 0.", "stranger.ogg"]),
        ("docs/audio.md", ["8.46\n"]),
    ],
)
def test_the_examples_run(page, printed, model_folder, tmp_path):
    output = run_page(page, tmp_path)
    assert all(text in output for text in printed), output
