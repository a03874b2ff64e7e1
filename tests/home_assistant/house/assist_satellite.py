import asyncio

from homeassistant.components import assist_pipeline as pipelines
from homeassistant.components.assist_satellite import AssistSatelliteEntity
from homeassistant.components.assist_satellite import AssistSatelliteEntityFeature as Feature
from homeassistant.core import Context
from homeassistant.helpers.chat_session import async_get_chat_session

from . import SATELLITES

Stage = pipelines.PipelineStage


def outcome(events):
    data = {event.type: event.data for event in events}
    if "intent-end" not in data:
        return {"answer": None, "error": data.get("error")}
    speech = data["intent-end"]["intent_output"]["response"]["speech"]
    return {"answer": speech["plain"]["speech"]}


class Satellite(AssistSatelliteEntity):
    def __init__(self, name, features):
        self._attr_name = self._attr_unique_id = name
        self._attr_supported_features = features
        self.events, self.answers, self.said = [], [], []
        SATELLITES[name] = self

    async def hear(self, audio):
        async def microphone():
            for at in range(0, len(audio), 6400):
                yield audio[at : at + 6400]
                await asyncio.sleep(0.005)

        self.events = events = []
        await self.async_accept_pipeline_from_satellite(microphone(), end_stage=Stage.INTENT)
        return outcome(events)

    async def type(self, text):
        """The hardest case: typed into this satellite's own conversation, under its id."""
        events, pipeline = [], pipelines.async_get_pipeline(self.hass)
        run = pipelines.PipelineRun(
            self.hass, Context(), pipeline, Stage.INTENT, Stage.INTENT, events.append
        )
        with async_get_chat_session(self.hass, self._conversation_id, context=None) as session:
            typed = pipelines.PipelineInput(
                run=run, session=session, intent_input=text, satellite_id=self.entity_id
            )
            await typed.execute(validate=True)
        return outcome(events)

    async def async_announce(self, announcement):
        self.said.append(announcement.message)

    async def async_start_conversation(self, start_announcement):
        self.said.append(start_announcement.message)
        self.hass.async_create_task(self.hear(self.answers.pop(0)))

    def on_pipeline_event(self, event):
        self.events.append(event)

    def async_get_configuration(self):
        raise NotImplementedError

    async def async_set_configuration(self, config):
        raise NotImplementedError


async def async_setup_entry(hass, entry, add_entities):
    asks = Feature.ANNOUNCE | Feature.START_CONVERSATION
    add_entities([Satellite("kitchen", asks), Satellite("hall", Feature.ANNOUNCE)])
