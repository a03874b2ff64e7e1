"""Ties each finding to the pipeline run whose audio it is about, and to nothing else."""

from collections.abc import AsyncIterable
from inspect import getasyncgenlocals, isasyncgen
from typing import TypedDict

from homeassistant.components.assist_pipeline.run import PipelineRun
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.limited_size_dict import LimitedSizeDict

from .const import DOMAIN

REMEMBERED_RUNS = 1000


class Speaker(TypedDict):
    speaker: str | None
    person: str | None
    reason: str | None


def nobody(reason: str) -> Speaker:
    return {"speaker": None, "person": None, "reason": reason}


def run_of(stream: AsyncIterable[bytes]) -> PipelineRun | None:
    """The run that is sending this audio.

    Home Assistant tells a speech-to-text entity neither the run nor the satellite, but the stream
    is a generator of the run's processor. If a release changes that, commands get no name.
    """
    owner = getasyncgenlocals(stream).get("self") if isasyncgen(stream) else None
    run = getattr(owner, "host", None)
    return run if isinstance(run, PipelineRun) else None


class Speakers:
    """By the id of the run's context, which triggers, intents and agents are all given."""

    def __init__(self) -> None:
        self._runs: LimitedSizeDict[str, Speaker] = LimitedSizeDict(size_limit=REMEMBERED_RUNS)

    def record(self, context_id: str, speaker: Speaker) -> None:
        # If a caller gives two runs one context, nobody can tell which of them is asking.
        self._runs[context_id] = nobody("shared_context") if context_id in self._runs else speaker

    def of(self, context_id: str) -> Speaker:
        return self._runs.get(context_id, nobody("not_spoken")).copy()


SPEAKERS: HassKey[Speakers] = HassKey(DOMAIN)
