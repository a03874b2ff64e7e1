from homeassistant.components import tts


class Voice(tts.TextToSpeechEntity):
    _attr_name = "voice"
    default_language = "en"
    supported_languages = ("en",)

    async def async_get_tts_audio(self, message, language, options):
        return "mp3", b""


async def async_setup_entry(hass, entry, add_entities):
    add_entities([Voice()])
