"""The proxy's state, and the links from its names to Home Assistant's people."""

import asyncio
import logging
from datetime import timedelta
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import ConfigEntryAuthFailed, ServiceValidationError
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.device_registry import DeviceEntryType, DeviceInfo
from homeassistant.helpers.update_coordinator import DataUpdateCoordinator, UpdateFailed

from .const import CONF_PEOPLE, DOMAIN
from .proxy import Proxy, ProxyError

VoxveilEntry = ConfigEntry["Household"]

_LOGGER = logging.getLogger(__name__)


class Household(DataUpdateCoordinator[dict[str, Any]]):
    config_entry: VoxveilEntry

    def __init__(self, hass: HomeAssistant, entry: VoxveilEntry) -> None:
        super().__init__(
            hass, _LOGGER, config_entry=entry, name=DOMAIN, update_interval=timedelta(seconds=30)
        )
        self.proxy = Proxy(entry.data)
        self.guide: asyncio.Task[None] | None = None
        self.prompts: dict[str | None, str] = {}
        """What the guide last said, by satellite, while it is at work."""
        self.device = DeviceInfo(
            identifiers={(DOMAIN, entry.entry_id)},
            name="Voxveil",
            entry_type=DeviceEntryType.SERVICE,
        )

    async def ask(self, action: str, **fields: object) -> dict[str, Any]:
        status = await self.proxy.ask(action, **fields)
        self.async_set_updated_data(status)
        return status

    def person_of(self, name: str | None) -> str | None:
        linked = self.config_entry.options.get(CONF_PEOPLE, {}).get(name)
        entry = er.async_get(self.hass).async_get(linked) if linked else None
        return entry.entity_id if entry else None

    def link(self, name: str, person: str | None) -> None:
        """The link is to the person's registry entry, so it survives a new entity id."""
        people = dict(self.config_entry.options.get(CONF_PEOPLE, {}))
        people.pop(name, None)
        if person:
            people[name] = self.registry_id(person)
        self.hass.config_entries.async_update_entry(
            self.config_entry, options={CONF_PEOPLE: people}
        )

    def registry_id(self, entity_id: str) -> str:
        if entry := er.async_get(self.hass).async_get(entity_id):
            return entry.id
        raise ServiceValidationError(f"There is no {entity_id}.")

    async def _async_update_data(self) -> dict[str, Any]:
        try:
            return await self.proxy.ask("status")
        except ProxyError as error:
            failure = ConfigEntryAuthFailed if error.code == "wrong_secret" else UpdateFailed
            raise failure(str(error)) from error
