"""Says who spoke each voice command. The Voxveil proxy does the listening."""

from homeassistant.const import Platform
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.typing import ConfigType

from .const import DOMAIN
from .coordinator import Household, VoxveilEntry
from .runs import SPEAKERS, Speakers
from .services import register_services

CONFIG_SCHEMA = cv.config_entry_only_config_schema(DOMAIN)
PLATFORMS = [Platform.BINARY_SENSOR, Platform.SENSOR, Platform.STT]


async def async_setup(hass: HomeAssistant, config: ConfigType) -> bool:
    hass.data[SPEAKERS] = Speakers()
    register_services(hass)
    return True


async def async_setup_entry(hass: HomeAssistant, entry: VoxveilEntry) -> bool:
    entry.runtime_data = Household(hass, entry)
    # Not the usual first refresh, which would keep speech-to-text away while the proxy is down.
    await entry.runtime_data.async_refresh()
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    return True


async def async_unload_entry(hass: HomeAssistant, entry: VoxveilEntry) -> bool:
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)
