"""The examples in docs/home-assistant.md, with stand-ins for Home Assistant's functions."""

import re
import shlex
import subprocess
import sys
import tomllib
from datetime import datetime
from urllib.parse import urlsplit

import pytest
import yaml
from jinja2 import StrictUndefined, Template

from support.docs import blocks_of
from support.environment import ROOT
from support.satellites import as_pcm, command, proxy_process, upstream, webhook
from voxveil.audio.speech import read_speech
from voxveil.wyoming.announcement import Announcement, Finding
from voxveil.wyoming.publishers import DEFAULT_TOPIC

PAGE = "docs/home-assistant.md"
[(_, SET_UP), (_, AUTOMATION)] = blocks_of(PAGE, "sh", "yaml")
ADA, NOBODY = Finding("identified", "", "Ada"), Finding("unknown", "", reason="no_match")


def render(template, **names):
    return Template(template, undefined=StrictUndefined).render(names).strip()


def response_to(message, now, field="json"):
    settings = yaml.safe_load(AUTOMATION.replace("trigger.json", f"trigger.{field}"))
    sensor, trigger = settings["template"][0]["sensor"][0], {field: message}
    entity = f"sensor.{sensor['name'].lower().replace(' ', '_')}"
    states = {entity: render(sensor["state"], trigger=trigger)}
    attributes = {entity: sensor["attributes"]}
    return render(
        settings["automation voxveil"][0]["actions"][0]["set_conversation_response"],
        now=lambda: datetime.fromtimestamp(now),
        states=states.get,
        has_value=lambda entity: states[entity] != "unknown",
        state_attr=lambda entity, name: render(attributes[entity][name], trigger=trigger),
    )


@pytest.mark.parametrize("field", ["json", "payload_json"], ids=["webhook", "MQTT"])
@pytest.mark.parametrize(
    ("announcement", "answer"),
    [
        (Announcement(ADA, time=999, overlapping=False), "You are Ada."),
        (Announcement(ADA, time=900, overlapping=False), "I do not know."),
        (Announcement(ADA, time=1100, overlapping=False), "I do not know."),  # a clock set back
        (Announcement(ADA, time=999, overlapping=True), "I do not know."),
        (Announcement(NOBODY, time=999, overlapping=False), "I do not know."),
    ],
)
def test_the_automation_names_only_a_fresh_and_certain_speaker(announcement, answer, field):
    assert response_to(announcement.fields(), 1000, field) == answer


@pytest.mark.anyio
async def test_the_set_up_leads_to_the_automations_answer(voices, model_folder, monkeypatch):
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
    assert response_to(received[-1], received[-1]["time"]) == "You are Ada."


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
