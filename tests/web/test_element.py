"""`<voxveil-login>` on a plain static site, without threads: its credentials."""

import re

from sqlalchemy import update

from support.browser import attempt, embed_in, last_event, worker_after
from support.visitors import ENROLLMENT, LOGIN, READ_CREDENTIALS, SAMPLE
from voxveil.audio.speech import read_speech
from voxveil.server.store.tables import credentials


def test_the_embedding_matches_pythons(context, site, model, voices):
    page = context.new_page()
    page.goto(site[0])
    for speech in (read_speech(person[0], max_seconds=5) for person in voices[:2]):
        assert embed_in(page, speech.samples) @ model.probe(speech) > 0.999


def test_two_tabs_share_one_download_and_one_counter(visitor, site, microphone):
    first, second = visitor.open(), visitor.open()
    visitor.enroll_from_python(first)
    microphone.plays(LOGIN)
    site[1].clear()
    for page in (first, second):
        page.get_by_role("button").click()
    for page in (first, second):
        page.get_by_role("button", name="Cancel").wait_for(state="detached")
        assert "accepted" in page.locator("section").inner_text()
    assert sum(path.endswith(".onnx") and "/graph-" in path for path in site[1]) == 1
    assert first.evaluate(READ_CREDENTIALS)[0]["counter"] == SAMPLE["record"]["counter"] + 2


def test_two_people_cannot_share_an_enrolment(visitor, microphone, voices):
    page = visitor.open("enroll")
    microphone.plays(
        *(read_speech(person[0], max_seconds=4).samples for person in voices[:2]), voices[1][1]
    )
    assert "More than one voice" in attempt(page)
    assert last_event(page)["reason"] == "different_speakers"
    assert page.evaluate(READ_CREDENTIALS) == []


LOSE_REPLY = """{
    const send = fetch;
    self.fetch = async (url, init) => {
        const reply = await send(url, init);
        if (String(url).endsWith("/v1/enrolments")) throw new TypeError("The reply was lost.");
        return reply;
    };
}"""


def test_an_enrolment_survives_a_lost_reply(visitor, folder, microphone):
    page = visitor.open("enroll")
    visitor.enroll_from_python(page)
    microphone.plays(*ENROLLMENT)
    with worker_after(LOSE_REPLY, folder):
        assert "cannot be reached" in attempt(page)
    (device,) = visitor.client.export("sample").devices
    stored = {record.pop("id"): record for record in page.evaluate(READ_CREDENTIALS)}
    assert len(stored) == 2
    fields = {**stored[device.id], "account": "", "model": ""}
    assert fields == {
        "account": "",
        "model": "",
        "counter": 0,
        "heldAt": [f"{visitor.url}/"],
        "points": 12608,
        "signingKey": False,
    }
    microphone.plays(LOGIN)
    assert "accepted" in attempt(visitor.open("verify", page))
    assert last_event(page)["reenroll"] is False


def test_a_replacement_drops_only_what_is_this_servers_alone(visitor, microphone):
    page, here = visitor.open("enroll"), f"{visitor.url}/"
    visitor.enroll_from_python(page, heldAt=[here])
    copied = visitor.enroll_from_python(page, heldAt=["https://original.example/", here])
    released = visitor.enroll_from_python(page)
    unknown = visitor.enroll_from_python(page, heldAt=[here])
    visitor.client.delete("sample", device=unknown)
    microphone.plays(*ENROLLMENT)
    assert "is set up" in attempt(page)
    (new,) = visitor.client.export("sample").devices
    assert re.fullmatch("(Chrome|Firefox) on (Linux|Mac)", new.label)
    assert (new.consent.notice, new.sealed_copy) == ("voxveil-1", False)
    assert "may erase it" in page.locator("section").inner_text()
    kept = {record["id"] for record in page.evaluate(READ_CREDENTIALS)}
    assert kept == {new.id, copied, released, unknown}


def test_a_released_credential_logs_in_though_its_counter_is_behind(visitor, server, microphone):
    page = visitor.open()
    identifier = visitor.enroll_from_python(page)
    with server.operator() as operator, operator.database.write() as connection:
        own = credentials.c.id == bytes.fromhex(identifier)
        connection.execute(update(credentials).where(own).values(counter=2**51))
    microphone.plays(LOGIN)
    assert "accepted" in attempt(page)
    assert last_event(page)["reenroll"] is True
