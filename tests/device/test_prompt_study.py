"""`evaluate --prompt`."""

import json
import re
import shutil

from support.environment import run_voxveil


def test_evaluate_counts_readings_and_replays(speech_folder, model_folder, prompt_models, tmp_path):
    for speaker in sorted((speech_folder / "office/eval").iterdir())[:3]:
        shutil.copytree(speaker, tmp_path / "eval" / speaker.name)
    command = "evaluate", "--audio", tmp_path / "eval", "--prompt", "--json"
    assert "transcripts.tsv" in run_voxveil(*command, status=2).stdout
    shutil.copy(speech_folder / "office/transcripts.tsv", tmp_path)
    printed = run_voxveil(*command, "--report", tmp_path / "report.html", "--no-audit").stdout
    counts = json.loads(printed)["prompt"]["As recorded"]
    page = (tmp_path / "report.html").read_text("utf-8").partition('id="prompt"')[2]
    cells = re.findall(r'"As recorded">(.*?)<', page)
    assert sorted(cells) == sorted(f"{c['events']:,} of {c['trials']:,}" for c in counts.values())
    for never in ("other_speech_accepted", "logs_in_recording_alone", "logs_in_played_after"):
        assert counts[never]["events"] == 0 < counts[never]["trials"]
    for mostly in ("logs_in_owner", "logs_in_recording_without_prompt"):
        assert counts[mostly]["events"] > counts[mostly]["trials"] / 2
