"""Stands in for a home's hardware and for the services around Voxveil, inside Home Assistant.

Its actions let a test speak and type through real Assist pipelines.
"""

import base64

from homeassistant.components import assist_pipeline
from homeassistant.core import SupportsResponse
from homeassistant.helpers.service_info.hassio import HassioServiceInfo

SATELLITES = {}
SENTENCES = {}
"""What each recording says, by its first bytes."""
PLATFORMS = ["assist_satellite", "conversation", "stt", "tts"]


def recording(command):
    audio = base64.b64decode(command["audio"])
    SENTENCES[audio[:320]] = command["text"]
    return audio


async def async_setup(hass, config):
    async def command(call):
        satellite = SATELLITES[call.data["satellite"]]
        if "audio" in call.data:
            return await satellite.hear(recording(call.data))
        return await satellite.type(call.data["text"])

    async def answer_with(call):
        satellite = SATELLITES[call.data["satellite"]]
        satellite.answers, satellite.said = list(map(recording, call.data["answers"])), []
        return {}

    async def said(call):
        return {"said": SATELLITES[call.data["satellite"]].said}

    async def use(call):
        pipeline = assist_pipeline.async_get_pipeline(hass)
        await assist_pipeline.async_update_pipeline(hass, pipeline, **call.data)
        return {}

    async def discover(call):
        """As Home Assistant does with a message from its Supervisor."""
        found = HassioServiceInfo(dict(call.data["config"]), "Voxveil", "voxveil", "0" * 32)
        step = await hass.config_entries.flow.async_init(
            call.data["service"], context={"source": "hassio"}, data=found
        )
        return {key: step.get(key) for key in ("flow_id", "step_id", "reason")}

    for action in (command, answer_with, said, use, discover):
        hass.services.async_register("house", action.__name__, action, None, SupportsResponse.ONLY)
    return True


async def async_setup_entry(hass, entry):
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    return True
