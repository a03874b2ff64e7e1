"""The integration, the blueprint and the manual's examples, through real Assist pipelines."""

import random
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.satellites import in_a_room

NOBODY = "Sorry, I do not know who is asking."
PROXY, PROGRESS = "binary_sensor.voxveil_proxy", "sensor.voxveil_enrolment"


@pytest.fixture(scope="module")
def people(voices):
    return dict(zip(("Ada", "Bob", "guest", "Cy"), voices, strict=False))


@pytest.fixture(scope="module")
def house(empty_house, people):
    """Set up from the add-on's discovery, with Ada and Bob enrolled."""
    house = empty_house
    found = house.addon.start()
    assert found["config"]["host"] == socket.gethostname()
    found["config"]["host"] = "127.0.0.1"
    house.connection = found["config"]
    step = house.do("discover", **found)
    path = f"config/config_entries/flow/{step['flow_id']}"
    house.entry_id = house.post(path, {"transcriber": "stt.transcriber"})["result"]["entry_id"]
    languages = {"stt_language": "en", "tts_language": "en"}
    house.do("use", stt_engine="stt.voxveil", tts_engine="tts.voice", **languages)
    house.greeting = house.enroll("enroll", "Ada", people["Ada"][:10], person="person.ada")
    house.enroll("enroll", "Bob", people["Bob"][:10])
    yield house
    log = house.log.read_text()
    assert "Traceback" not in log, log
    assert "Refused socket" not in log, log
    assert found["config"]["secret"] not in log


@pytest.fixture(scope="module")
def ada(people):
    return in_a_room(people["Ada"][-1], 3)


@pytest.fixture(scope="module")
def bob(people):
    return in_a_room(people["Bob"][-1], 3)


def test_the_satellite_says_how_far_an_enrolment_has_got(house):
    first, *middle, last = house.greeting
    assert first.startswith("Ada, I will now learn your voice.")
    percents = [int(text.split()[2]) for text in middle]
    assert len(percents) >= 2
    assert percents == sorted(set(percents))
    assert last == "Ada is enrolled."
    assert house.state("automation.slow")["attributes"]["last_triggered"] is None


def test_triggers_and_intents_get_the_speaker_and_a_typed_command_gets_none(house, ada, bob):
    counted = house.state("sensor.commands_by_ada")["state"]
    assert house.say("kitchen", "play my music", ada) == "music Ada person.ada"
    assert house.say("kitchen", "play my music") == NOBODY
    assert house.say("hall", "who am I", bob) == "You are Bob."
    assert house.say("hall", "who am I") == "You are a guest."
    reply = house.post("conversation/process", {"text": "play my music"})
    assert reply["response"]["speech"]["plain"]["speech"] == NOBODY
    expected = str(int(counted.replace("unknown", "0")) + 1)
    house.wait_until(lambda: house.state("sensor.commands_by_ada")["state"] == expected)


def test_a_slow_automation_keeps_its_own_speaker(house, ada, bob):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(house.say, "kitchen", "take your time", ada)
        house.wait_until(lambda: house.state("automation.slow")["attributes"]["current"])
        assert house.say("hall", "who am I", bob) == "You are Bob."
        assert house.say("hall", "who am I", in_a_room(None, 2)) == "You are a guest."
        house.post("events/go_on")
        assert slow.result() == "slow Ada None"


def test_an_agent_gets_the_speaker_of_each_turn(house, ada, bob):
    house.do("use", conversation_engine="conversation.agent")
    try:
        answers = [house.say("kitchen", "hello", pcm) for pcm in (ada, bob, None, ada)]
    finally:
        house.do("use", conversation_engine="conversation.home_assistant")
    assert answers == ["agent Ada", "agent Bob", "agent None", "agent Ada"]


def test_200_mixed_runs_give_no_name_to_the_wrong_run(house, people):
    clips = {name: [in_a_room(c, 2) for c in people[name][10:]] for name in ("Ada", "Bob", "guest")}

    def runs(satellite):
        rng, tally = random.Random(satellite), Counter()
        for _ in range(100):
            who = rng.choice(["Ada", "Bob", "Ada", "Bob", "guest", "typed", "typed"])
            pcm = None if who == "typed" else rng.choice(clips[who])
            # A recording is transcribed by its bytes, so each satellite gets its own.
            pcm = pcm and pcm[2 * (satellite == "hall") :]
            answer = house.say(satellite, rng.choice(["play my music", "who am I"]), pcm)
            assert answer.startswith(("music", "You are", NOBODY))
            tally[who, next((name for name in ("Ada", "Bob") if name in answer), None)] += 1
        return tally

    with ThreadPoolExecutor() as pool:
        tally = sum(pool.map(runs, ("kitchen", "hall")), Counter())
    print(tally)  # noqa: T201
    assert tally.total() == 200
    assert all(named in (who, None) for who, named in tally), tally
    assert all(tally[name, name] > 2 * tally[name, None] for name in ("Ada", "Bob")), tally


def test_an_enrolment_hears_one_satellite_and_names_change_without_a_restart(house, people, bob):
    cy = [in_a_room(clip, 4) for clip in people["Cy"]]
    house.voxveil("enroll", name=" Cy ", satellite="assist_satellite.hall", person="person.ada")
    house.wait_until(lambda: house.said("hall"))
    assert house.say("kitchen", "who am I", cy[0]) == "You are a guest."
    assert house.say("kitchen", "who am I", bob) == "You are Bob."
    assert house.say("hall", "who am I", bob) == "You are Bob."
    house.wait_until(lambda: "sounded like Bob" in house.said("hall")[-1])
    assert house.state(PROGRESS)["state"] == "0"
    for pcm in cy[:10]:
        before = len(house.said("hall"))
        house.say("hall", "who am I", pcm)
        house.wait_until(lambda before=before: len(house.said("hall")) > before)
        if house.state(PROGRESS)["state"] == "100":
            break
    assert house.said("hall")[-1] == "Cy is enrolled."

    refused = house.page("rename", name="Cy", new_name="Bob")
    assert "in the gallery already" in refused["description_placeholders"]["problem"]
    assert house.page("rename", name="Cy", new_name="Zoë {{ 1 }}")["reason"] == "done"
    assert house.say("hall", "play my music", cy[-1]) == "music Zoë {{ 1 }} person.ada"
    house.voxveil("link", name="Zoë {{ 1 }}")
    assert house.say("hall", "play my music", cy[-1]) == "music Zoë {{ 1 }} None"
    house.page("remove", name="Zoë {{ 1 }}")
    assert house.say("hall", "play my music", cy[-1]) == NOBODY
    assert house.state("sensor.voxveil_voices")["attributes"]["speakers"] == ["Ada", "Bob"]


def test_speech_is_added_to_a_person(house, people, ada):
    house.enroll("add_speech", "Ada", people["Ada"][8:18])
    assert house.say("kitchen", "play my music", ada) == "music Ada person.ada"


def test_an_enrolment_that_hears_only_its_own_questions_stops(house, people):
    echoes = [
        house.spoken("learn your voice. Tell me what you did today", in_a_room(people["Cy"][0], 5)),
        house.spoken("", in_a_room(None, 1)),
        house.spoken("What do you like to eat and why", in_a_room(people["Cy"][1], 5)),
    ]
    house.do("answer_with", satellite="kitchen", answers=echoes)
    house.voxveil("enroll", name="Cy", satellite="assist_satellite.kitchen")
    house.wait_until(lambda: "stopped" in "".join(house.said("kitchen")))
    assert house.state(PROGRESS)["attributes"]["stage"] == "stopped"
    assert len(house.said("kitchen")) == 4
    assert not any("percent" in text for text in house.said("kitchen"))


def test_only_an_administrator_changes_voices(house):
    headers = {"Authorization": f"Bearer {house.guest_token}"}
    reply = house.http.post("services/voxveil/remove", json={"name": "Bob"}, headers=headers)
    assert reply.status_code == 401
    assert "Bob" in house.state("sensor.voxveil_voices")["attributes"]["speakers"]


def test_the_form_names_what_is_wrong(house, bob):
    good = house.connection | {"transcriber": "stt.transcriber"}

    def reconfigure(**changes):
        return house.flow("voxveil", good | changes, entry_id=house.entry_id)

    assert reconfigure(secret="guess")["errors"] == {"base": "wrong_secret"}
    assert reconfigure(port=house.http.base_url.port)["errors"] == {"base": "unreachable"}
    assert reconfigure(transcriber="stt.voxveil")["errors"] == {"transcriber": "itself"}
    assert reconfigure(secret=f" {good['secret']}\n")["reason"] == "reconfigure_successful"
    assert house.flow("voxveil")["reason"] == "already_configured"
    house.wait_until(lambda: house.state(PROXY)["state"] == "on")
    assert house.say("hall", "who am I", bob) == "You are Bob."


def test_commands_work_without_the_proxy_and_names_return_with_it(house, ada):
    house.addon.stop()
    assert house.say("kitchen", "play my music", ada) == NOBODY
    assert house.state(PROXY)["state"] == "off"
    house.post(f"config/config_entries/entry/{house.entry_id}/reload")
    assert house.say("kitchen", "play my music", ada) == NOBODY
    assert house.state("sensor.voxveil_voices")["state"] == "unavailable"

    (house.addon.folder / "control-secret").unlink()  # as when the add-on is installed afresh
    found = house.addon.start()
    house.connection = found["config"] = found["config"] | {"host": "127.0.0.1"}
    assert house.do("discover", **found)["reason"] == "already_configured"
    house.wait_until(lambda: house.state(PROXY)["state"] == "on")
    assert house.say("kitchen", "play my music", ada) == "music Ada person.ada"
