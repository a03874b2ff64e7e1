"""Who is enrolled, and how far an enrolment has got.

No sensor holds the last speaker: an automation that read one could get another command's name.
"""

from typing import Any

from homeassistant.components.sensor import SensorEntity
from homeassistant.const import PERCENTAGE
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VoxveilEntry
from .entity import HouseholdEntity


async def async_setup_entry(
    hass: HomeAssistant, entry: VoxveilEntry, add_entities: AddConfigEntryEntitiesCallback
) -> None:
    household = entry.runtime_data
    add_entities([Voices(household, "voices"), Progress(household, "enrollment")])


class Voices(HouseholdEntity, SensorEntity):
    @property
    def native_value(self) -> int:
        return len(self.coordinator.data["speakers"])

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        return {"speakers": self.coordinator.data["speakers"]}


class Progress(HouseholdEntity, SensorEntity):
    _attr_native_unit_of_measurement = PERCENTAGE

    @property
    def native_value(self) -> int | None:
        return self._enrollment.get("percent")

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        return {key: self._enrollment.get(key) for key in ("name", "satellite", "stage", "message")}

    @property
    def _enrollment(self) -> dict[str, Any]:
        return self.coordinator.data["enrollment"] or {}
