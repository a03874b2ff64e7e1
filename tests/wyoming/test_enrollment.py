"""Enrolment from commands, and the assistant's own voice at their start."""

import numpy as np
import pytest

from support.signals import DEMO, RATE, noise, reverberant, with_noise
from voxveil import Client
from voxveil.audio.speech import read_speech
from voxveil.errors import ConflictError, NotFoundError
from voxveil.wyoming import enrollment
from voxveil.wyoming.household import Household

pytestmark = pytest.mark.usefixtures("model_folder")


@pytest.fixture
def gallery():
    with Client() as client:
        yield client.gallery()


@pytest.fixture
def household(gallery):
    return Household(gallery)


@pytest.fixture(scope="module")
def assistant():
    """The last 1.8 s of a synthetic voice."""
    return read_speech(DEMO / "owner-1.ogg").samples[-32000:-3200]


def said(clip, seconds=4):
    """After a pause."""
    return np.pad(read_speech(clip).samples[: int(seconds * RATE)], (RATE // 2, 0))


def in_the_room(*parts):
    samples = reverberant(np.concatenate([*parts, np.zeros(RATE // 2)]), 0.3)
    return with_noise(samples, noise(10, 1), 15)


def hear(judge, *parts):
    judge.hear(in_the_room(*parts))
    try:
        return judge.finding()
    finally:
        judge.close()


def enroll(household, name, clips, lead_in=(), **options):
    household.enroll(name, "kitchen", **options)
    findings = []
    for clip in clips:
        if (judge := household.judge_at("kitchen")).enrollment:
            findings.append(hear(judge, lead_in, said(clip)))
    return findings


def test_the_assistants_voice_does_not_cost_a_command_its_name(
    household, gallery, voices, assistant
):
    for name in range(3):
        enroll(household, str(name), voices[name][:8])
    alone = after = uncut = 0
    for name in range(3):
        for clip in voices[name][8:12]:
            command = said(clip, 2)[RATE // 4 :]
            alone += hear(household.judge_at(), np.zeros(RATE), command).speaker == str(name)
            uncut += gallery.identify((in_the_room(2 * assistant, command), RATE)).speaker == str(
                name
            )
            speaker = hear(household.judge_at(), 2 * assistant, command).speaker
            assert speaker in (str(name), None)
            after += speaker == str(name)
    assert after >= alone - 2 > uncut
    guests = [hear(household.judge_at(), assistant, said(clips[0], 2)) for clips in voices[3:8]]
    assert {finding.outcome for finding in guests} == {"unknown"}


def test_the_assistants_voice_does_not_enter_an_enrolment(household, gallery, voices, assistant):
    household.enroll("Ada", "kitchen")
    assert hear(household.judge_at("kitchen"), assistant[-RATE:]).reason == "too_short"
    assert household.status()["enrollment"]["percent"] == 0
    household.cancel()
    assert enroll(household, "Ada", voices[0][:8], assistant)[-1].outcome == "enrolled"
    heard = in_the_room(assistant), RATE
    with_it = gallery.identify(heard).score
    household.remove("Ada")
    enroll(household, "Ada", voices[0][:8])
    assert with_it < gallery.identify(heard).score + 0.05


def test_an_enrolment_that_hears_two_people_starts_afresh(household, voices):
    assert hear(household.judge_at(), said(voices[0][0])).reason == "no_gallery"
    findings = enroll(household, "Ada", [*voices[0][:2], *voices[1][:9]])
    assert "different_speakers" in [finding.reason for finding in findings]
    assert findings[-1].outcome == "enrolled"
    assert hear(household.judge_at(), said(voices[0][0])).outcome == "unknown"


def test_an_enrolment_ends_if_the_name_is_added_meanwhile(household, gallery, voices):
    household.enroll("Ada")
    gallery.add("Ada", voices[0][:3])
    assert [hear(household.judge_at(), said(c)) for c in voices[0][:7]][-1].speaker == "Ada"


def test_an_enrolled_voice_gets_a_second_name_only_when_that_is_meant(household, voices):
    enroll(household, "Ada", voices[0][:8])
    assert {each.speaker for each in enroll(household, "Twin", voices[0][:5])} == {"Ada"}
    household.cancel()
    enroll(household, "Twin", voices[0][:8], allow_duplicate=True)
    assert household.names() == ["Ada", "Twin"]


def test_a_command_from_before_an_enrolment_or_after_its_end_is_not_taken(
    household, voices, monkeypatch
):
    earlier = household.judge_at("kitchen")
    household.enroll("Ada", "kitchen")
    assert hear(earlier, said(voices[0][0])).outcome == "unknown"
    late = household.judge_at("kitchen")
    monkeypatch.setattr(enrollment, "PATIENCE_SECONDS", 0)
    assert hear(late, said(voices[0][0])).outcome == "unknown"
    assert household.status()["enrollment"]["stage"] == "stopped"


def test_changes_that_would_cross_are_refused(household, gallery):
    gallery.add_embeddings(["Ada"], np.ones((1, 192)))
    with pytest.raises(ConflictError, match="enrolled already"):
        household.enroll(" Ada ")
    with pytest.raises(NotFoundError):
        household.enroll("Bob", more=True)
    household.enroll("Bob", "kitchen")
    for change in (lambda: household.enroll("Cy"), lambda: household.rename("Ada", "Bob")):
        with pytest.raises(ConflictError, match="Bob is being enrolled"):
            change()
