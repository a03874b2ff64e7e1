"""The Pipecat example. Pipecat pins libraries that we use, so it has an environment of its own."""

import json
import os
import subprocess
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile

from support.conversations import decoded, trimmed
from support.environment import ROOT, require, run_voxveil

PYTHON = Path(os.environ.get("VOXVEIL_PIPECAT_PYTHON", ROOT / ".venv/pipecat/bin/python"))
SCRIPT = [(0, 3), (1, 3), (2, 3), (0, 4)]
OFFLINE = """
import runpy, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("NETWORK", arguments, file=sys.stderr)
        raise OSError("The example must use no network.")
sys.addaudithook(refuse)
runpy.run_path("agent.py", run_name="__main__")
"""


def test_each_transcript_carries_its_speaker(voices, model_folder, tmp_path):
    require(PYTHON.exists(), "an environment with Pipecat and Voxveil")
    for person, name in enumerate(["alice", "bob"]):
        run_voxveil("gallery", "add", name, *voices[person][:3])
    said = [trimmed(decoded(voices[person][clip]))[:48_000] for person, clip in SCRIPT]
    call = np.concatenate([np.pad(speech, (8000, 16_000)) for speech in said])
    soundfile.write(tmp_path / "call.wav", call, 16_000)

    result = subprocess.run(
        [PYTHON, "-c", OFFLINE, tmp_path / "call.wav"],
        cwd=ROOT / "examples/voice-agent",
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert "NETWORK" not in result.stderr
    speakers = [json.loads(line)["speaker"] for line in result.stdout.splitlines()]
    assert [name for name, _ in groupby(speakers)] == ["alice", "bob", None, "alice"]
