from homeassistant.components import stt

from . import SENTENCES


class Transcriber(stt.SpeechToTextEntity):
    _attr_name = _attr_unique_id = "transcriber"
    supported_languages = ("en",)
    supported_formats = supported_codecs = supported_bit_rates = ()
    supported_sample_rates = supported_channels = ()

    async def async_process_audio_stream(self, metadata, stream):
        audio = b"".join([chunk async for chunk in stream])
        return stt.SpeechResult(SENTENCES[audio[:320]], stt.SpeechResultState.SUCCESS)


async def async_setup_entry(hass, entry, add_entities):
    add_entities([Transcriber()])
