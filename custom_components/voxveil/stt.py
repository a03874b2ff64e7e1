"""Passes audio to the user's speech-to-text entity, and a copy to the proxy."""

import asyncio
import logging
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from inspect import isasyncgen

from homeassistant.components import stt
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .const import CONF_TRANSCRIBER
from .coordinator import Household, VoxveilEntry
from .guide import is_echo
from .proxy import ProxyError
from .runs import SPEAKERS, Speaker, nobody, run_of

FINDING_SECONDS = 3.5
"""From the transcript. The proxy takes at most 2 s to identify and 1 s to publish."""
JUDGED_BYTES = 30 * 16000 * 2

_LOGGER = logging.getLogger(__name__)


async def async_setup_entry(
    hass: HomeAssistant, entry: VoxveilEntry, add_entities: AddConfigEntryEntitiesCallback
) -> None:
    add_entities([NamingTranscriber(entry.runtime_data)])


class NamingTranscriber(stt.SpeechToTextEntity):
    """It is available without the proxy, and then gives no names."""

    _attr_name = "Voxveil"

    def __init__(self, household: Household) -> None:
        self._household = household
        self._attr_unique_id = household.config_entry.entry_id

    @property
    def _transcriber(self) -> stt.SpeechToTextEntity | None:
        chosen = self._household.config_entry.data[CONF_TRANSCRIBER]
        entity_id = er.async_resolve_entity_id(er.async_get(self.hass), chosen)
        return stt.async_get_speech_to_text_entity(self.hass, entity_id) if entity_id else None

    @property
    def supported_languages(self) -> list[str]:
        return self._transcriber.supported_languages if self._transcriber else []

    @property
    def supported_formats(self) -> list[stt.AudioFormats]:
        return [stt.AudioFormats.WAV]

    @property
    def supported_codecs(self) -> list[stt.AudioCodecs]:
        return [stt.AudioCodecs.PCM]

    @property
    def supported_bit_rates(self) -> list[stt.AudioBitRates]:
        return [stt.AudioBitRates.BITRATE_16]

    @property
    def supported_sample_rates(self) -> list[stt.AudioSampleRates]:
        return [stt.AudioSampleRates.SAMPLERATE_16000]

    @property
    def supported_channels(self) -> list[stt.AudioChannels]:
        return [stt.AudioChannels.CHANNEL_MONO]

    def async_get_audio_processing(self, metadata: stt.SpeechMetadata) -> stt.SpeechAudioProcessing:
        if transcriber := self._transcriber:
            return transcriber.async_get_audio_processing(metadata)
        return self.audio_processing

    async def async_process_audio_stream(
        self, metadata: stt.SpeechMetadata, stream: AsyncIterable[bytes]
    ) -> stt.SpeechResult:
        if (transcriber := self._transcriber) is None:
            return stt.SpeechResult(None, stt.SpeechResultState.ERROR)
        if (run := run_of(stream)) is None:
            if isasyncgen(stream):  # as a pipeline's is
                _LOGGER.warning("This audio's pipeline run cannot be found, so it gets no name")
            return await transcriber.internal_async_process_audio_stream(metadata, stream)

        copy: asyncio.Queue[bytes] = asyncio.Queue()
        listening = self.hass.async_create_background_task(
            self._listen(run.satellite_id, copy), "voxveil listening"
        )
        speaker, prompt = nobody("timeout"), self._household.prompts.get(run.satellite_id)
        try:
            result = await transcriber.internal_async_process_audio_stream(
                metadata, _copied(stream, copy, end=prompt is None)
            )
            # The proxy drops a command that it is not told the end of.
            if prompt and is_echo(result.text or "", prompt):
                speaker = nobody("own_voice")
            else:
                copy.shutdown()
                with suppress(TimeoutError):
                    speaker = await asyncio.wait_for(listening, FINDING_SECONDS)
        finally:
            listening.cancel()
        self.hass.data[SPEAKERS].record(run.context.id, speaker)
        return result

    async def _listen(self, satellite: str | None, audio: asyncio.Queue[bytes]) -> Speaker:
        household = self._household
        try:
            finding = await household.proxy.listen(satellite, audio)
            name, reason = finding["speaker"], finding["reason"] or finding["outcome"]
        except (ProxyError, KeyError) as error:
            household.async_set_update_error(error)
            return nobody("unavailable")
        if not household.last_update_success:
            household.config_entry.async_create_background_task(
                self.hass, household.async_request_refresh(), "voxveil status"
            )
        if name is None:
            return nobody(reason)
        return {"speaker": name, "person": household.person_of(name), "reason": None}


async def _copied(
    stream: AsyncIterable[bytes], copy: asyncio.Queue[bytes], *, end: bool
) -> AsyncIterator[bytes]:
    """A slow proxy never holds the audio up: its copy waits in the queue."""
    size = 0
    async for chunk in stream:
        if (size := size + len(chunk)) <= JUDGED_BYTES:
            with suppress(asyncio.QueueShutDown):
                copy.put_nowait(chunk)
        yield chunk
    if end:
        copy.shutdown()
