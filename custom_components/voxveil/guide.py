"""Talks a person through an enrolment, at their satellite."""

import asyncio
import logging
import re
from difflib import SequenceMatcher
from itertools import cycle
from typing import Any

from homeassistant.components.assist_satellite import AssistSatelliteEntityFeature as Feature
from homeassistant.const import ATTR_SUPPORTED_FEATURES, STATE_IDLE
from homeassistant.exceptions import HomeAssistantError

from .coordinator import Household

POLL_SECONDS = 0.5
ANSWER_SECONDS = 60
MOST_VAIN_QUESTIONS = 3
QUESTIONS = (
    "Tell me what you did today.",
    "Describe the room that you are in.",
    "What do you like to eat, and why?",
    "Tell me about a place that you would like to visit.",
)

_LOGGER = logging.getLogger(__name__)


def is_echo(transcript: str, prompt: str) -> bool:
    """Whether a satellite heard its own prompt, and more of it than the proxy would cut off."""
    heard, said = (re.findall(r"\w+", text.casefold()) for text in (transcript, prompt))
    repeated = sum(block.size for block in SequenceMatcher(None, heard, said).get_matching_blocks())
    return repeated > min(8, 0.75 * len(heard))


class Guide:
    """A satellite that can ask is given questions, whose answers are not run as commands.

    Any other announces the progress after each ordinary command.
    """

    def __init__(self, household: Household, enrollment: dict[str, Any]) -> None:
        self._household, self._hass = household, household.hass
        self._enrollment, self._satellite = enrollment, enrollment["satellite"]
        state = self._hass.states.get(self._satellite)
        self._features = Feature(state.attributes.get(ATTR_SUPPORTED_FEATURES, 0) if state else 0)

    async def run(self) -> None:
        try:
            await self._lead()
        except HomeAssistantError as error:
            _LOGGER.warning("The enrolment is no longer guided: %s", error)
        finally:
            self._household.prompts.pop(self._satellite, None)

    async def _lead(self) -> None:
        questions, in_vain = cycle(QUESTIONS), 0
        news = f"{self._enrollment['name']}, I will now learn your voice."
        while self._enrollment["stage"] == "listening":
            before = self._enrollment
            if Feature.START_CONVERSATION not in self._features:
                await self._say("announce", message=f"{news} Please give me a long command.")
                while self._enrollment == before:
                    await asyncio.sleep(POLL_SECONDS)
                    await self._refresh()
            elif in_vain < MOST_VAIN_QUESTIONS:
                await self._say("ask_question", question=f"{news} {next(questions)}")
                await self._refresh()
            else:
                # Whoever comes next must not be taken for the person who has left.
                self._enrollment = (await self._household.ask("cancel"))["enrollment"]
            gained = self._enrollment["percent"] > before["percent"]
            in_vain = 0 if gained else in_vain + 1
            news = self._enrollment["message"]
        await self._say("announce", message=news)

    async def _refresh(self) -> None:
        while True:
            enrollment = (await self._household.ask("status"))["enrollment"]
            if not enrollment:
                raise HomeAssistantError("The proxy has restarted.")
            self._enrollment = enrollment
            if enrollment["stage"] != "saving":
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _say(self, action: str, **text: str) -> None:
        if Feature.ANNOUNCE not in self._features:
            return
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                # Speaking would cancel the run of a command that is still being carried out.
                while not self._hass.states.is_state(self._satellite, STATE_IDLE):
                    await asyncio.sleep(POLL_SECONDS)
                self._household.prompts[self._satellite] = " ".join(text.values())
                await self._hass.services.async_call(
                    "assist_satellite",
                    action,
                    {"entity_id": self._satellite, "preannounce": False, **text},
                    blocking=True,
                    return_response=action == "ask_question",
                )
        except (HomeAssistantError, TimeoutError) as error:
            _LOGGER.info("%s did not speak, or got no answer: %r", self._satellite, error)
