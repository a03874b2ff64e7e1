"""A real Home Assistant, in the Python that VOXVEIL_TEST_HOME_ASSISTANT names, with the add-on."""

import base64
import json
import os
import shutil
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
import yaml

from support.docs import blocks_of
from support.environment import ROOT, VOXVEIL, require
from support.satellites import in_a_room
from support.servers import free_port

HERE = Path(__file__).parent
PYTHON = os.environ.get("VOXVEIL_TEST_HOME_ASSISTANT")
BLUEPRINT = {
    "path": "voxveil/for_whoever_asked.yaml",
    "input": {
        "sentences": ["play my music"],
        "for_speaker": [{"set_conversation_response": "music {{ speaker }} {{ person }}"}],
    },
}
SLOW = {
    "mode": "parallel",
    "triggers": [{"trigger": "conversation", "command": "take your time"}],
    "actions": [
        {"wait_for_trigger": [{"trigger": "event", "event_type": "go_on"}]},
        {
            "action": "voxveil.get_speaker",
            "data": {"context_id": "{{ trigger.user_input.context.id }}"},
            "response_variable": "heard",
        },
        {"set_conversation_response": "slow {{ heard.speaker }} {{ heard.reason }}"},
    ],
}


def configure(folder, port):
    """With the manual's own examples."""
    examples = {}
    for _, text in blocks_of("docs/home-assistant.md", "yaml"):
        examples |= yaml.safe_load(text)
    sentences = {"language": "en", "intents": {"WhoAmI": {"data": [{"sentences": ["who am I"]}]}}}
    for name, content in {
        "intents.yaml": examples["intent_script"],
        "sensors.yaml": examples["template"],
        "automations.yaml": [{"use_blueprint": BLUEPRINT}, {"alias": "slow", **SLOW}],
        "custom_sentences/en/who.yaml": sentences,
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(content))
    settings = (HERE / "configuration.yaml").read_text()
    (folder / "configuration.yaml").write_text(settings.replace("PORT", str(port)))
    for name in ("blueprints", "custom_components"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copytree(HERE / "house", folder / "custom_components/house")


class AddOn:
    """Runs the image's default command, under a stand-in for the Supervisor."""

    def __init__(self, folder, webhook):
        self.folder, self.port, self.process = folder, free_port(), None
        (folder / "options.json").write_text(json.dumps({"webhook": webhook}))

    def start(self):
        """Returns what it asked the Supervisor to pass on."""
        told = []

        class Supervisor(BaseHTTPRequestHandler):
            def do_POST(self):
                assert (self.path, self.headers["Authorization"]) == ("/discovery", "Bearer token")
                told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response_only(200)
                self.end_headers()

        settings = {"VOXVEIL_HOME": str(self.folder / "home"), "SUPERVISOR_TOKEN": "token"}
        with HTTPServer(("127.0.0.1", 0), Supervisor) as server:
            options = {
                "--data": self.folder,
                "--control": f"tcp://127.0.0.1:{self.port}",
                "--supervisor": f"http://127.0.0.1:{server.server_port}",
            }
            self.process = subprocess.Popen(
                [*VOXVEIL, "addon", *(f"{name}={value}" for name, value in options.items())],
                env=os.environ | settings,
                stdout=subprocess.DEVNULL,
            )
            server.timeout = 120
            server.handle_request()
        return told[0]

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()


class House:
    """Home Assistant's REST API, which its own screens use too."""

    def __init__(self, http, guest_token, addon, log):
        self.http, self.guest_token, self.addon, self.log = http, guest_token, addon, log
        self.entry_id = None
        self.mouths = {"kitchen": threading.Lock(), "hall": threading.Lock()}

    def post(self, path, body=None):
        reply = self.http.post(path, json=body)
        assert reply.is_success, reply.text + self.log.read_text()
        return reply.json()

    def do(self, action, **data):
        return self.post(f"services/house/{action}?return_response", data)["service_response"]

    def voxveil(self, action, **data):
        self.post(f"services/voxveil/{action}", data)

    def state(self, entity):
        return self.http.get(f"states/{entity}").json()

    def wait_until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)

    @staticmethod
    def spoken(text, pcm):
        return {"text": text, "audio": base64.b64encode(pcm).decode()}

    def say(self, satellite, text, pcm=None):
        """Without audio it is typed. Returns the assistant's answer."""
        command = self.spoken(text, pcm) if pcm else {"text": text}
        with self.mouths[satellite]:
            return self.do("command", satellite=satellite, **command)["answer"]

    def said(self, satellite):
        return self.do("said", satellite=satellite)["said"]

    def flow(self, handler, *answers, kind="", **start):
        """Fill in a flow's pages, and return the last."""
        path = f"config/config_entries/{kind}flow"
        step = self.post(path, {"handler": handler, **start})
        for answer in answers:
            step = self.post(f"{path}/{step['flow_id']}", answer)
        return step

    def page(self, page, **answer):
        return self.flow(self.entry_id, {"next_step_id": page}, answer, kind="options/")

    def enroll(self, page, name, clips, **answer):
        """At the kitchen's satellite, which asks questions. Returns all that it said."""
        answers = [self.spoken("take your time", in_a_room(clip, 4)) for clip in clips]
        self.do("answer_with", satellite="kitchen", answers=answers)
        step = self.page(page, name=name, satellite="assist_satellite.kitchen", **answer)
        assert step.get("reason") == "listening", step
        self.wait_until(lambda: f"{name} is enrolled." in self.said("kitchen"))
        return self.said("kitchen")


@pytest.fixture(scope="module")
def empty_house(tmp_path_factory, model_folder):
    require(PYTHON, "Home Assistant's Python in VOXVEIL_TEST_HOME_ASSISTANT")
    folder, port = tmp_path_factory.mktemp("house"), free_port()
    configure(folder, port)
    url, log = f"http://127.0.0.1:{port}/api/", folder / "log"
    with ExitStack() as stack:
        process = subprocess.Popen(
            [PYTHON, "-P", HERE / "launch.py", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(log.open("w")),
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        tokens = process.stdout.readline().split()
        assert tokens, log.read_text()
        headers = {"Authorization": f"Bearer {tokens[0]}"}
        http = httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False)
        addon = AddOn(tmp_path_factory.mktemp("addon"), f"{url}webhook/YOUR-LONG-RANDOM-ID")
        stack.callback(addon.stop)
        house = House(stack.enter_context(http), tokens[1], addon, log)
        house.flow("house")
        yield house
