"""The examples in docs/home-assistant.md. Its YAML runs in tests/home_assistant."""

import re
import shlex
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import pytest
import yaml

from support.docs import blocks_of
from support.environment import ROOT
from support.satellites import as_pcm, command, proxy_process, upstream, webhook
from voxveil.audio.speech import read_speech
from voxveil.wyoming.publishers import DEFAULT_TOPIC

PAGE = "docs/home-assistant.md"
[_, (_, SET_UP)] = blocks_of(PAGE, "sh")
[_, (_, AUTOMATION)] = blocks_of(PAGE, "yaml")


@pytest.mark.anyio
async def test_the_set_up_leads_to_a_name_at_the_webhook(voices, model_folder, monkeypatch):
    install, export, start = map(shlex.split, SET_UP.splitlines())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert install[-1].strip(".[]") in project["optional-dependencies"]
    variable, address = export[1].split("=")
    [trigger] = yaml.safe_load(AUTOMATION)["template"][0]["triggers"]
    assert urlsplit(address).path == f"/api/webhook/{trigger['webhook_id']}"
    assert start[:3] == ["voxveil", "wyoming", "--upstream"]

    async with upstream() as stt, webhook() as (url, received):
        monkeypatch.setenv(variable, url)
        async with proxy_process(stt, *start[4:]) as (uri, _):
            for clip in voices[0][:8]:
                await command(uri, as_pcm(read_speech(clip, max_seconds=3).samples))
    assert received[-1]["speaker"] == "Ada"


def test_the_mqtt_url_and_trigger_have_one_topic():
    text = (ROOT / PAGE).read_text()
    url, topic = re.search(r"`VOXVEIL_MQTT=(.*?)`.*?`topic: (.*?)`", text, re.DOTALL).groups()
    assert urlsplit(url).path == f"/{topic}" == f"/{DEFAULT_TOPIC}"


def test_the_command_behind_the_accuracy_table_gives_its_rows(voices, model_folder, tmp_path):
    (tmp_path / "reader").symlink_to(voices[0][0].parent)
    measure = [sys.executable, "-m", "benchmarks.voice_commands", tmp_path]
    printed = subprocess.run(measure, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    table = (ROOT / PAGE).read_text()
    assert printed.splitlines()[0] in table
    case = re.compile(r"^\| (.*) \| \d+ of \d+ \| (\d s) ", re.MULTILINE)
    assert case.findall(printed) == case.findall(table) != []
    assert "| As recorded | 1 of 1 | 3 s | 100% | 0 of 5 | 0 of 0 |" in printed
