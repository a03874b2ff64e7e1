"""Whether the proxy answers."""

from homeassistant.components.binary_sensor import BinarySensorDeviceClass, BinarySensorEntity
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VoxveilEntry
from .entity import HouseholdEntity


async def async_setup_entry(
    hass: HomeAssistant, entry: VoxveilEntry, add_entities: AddConfigEntryEntitiesCallback
) -> None:
    add_entities([Connection(entry.runtime_data, "proxy")])


class Connection(HouseholdEntity, BinarySensorEntity):
    _attr_device_class = BinarySensorDeviceClass.CONNECTIVITY

    @property
    def available(self) -> bool:
        return True

    @property
    def is_on(self) -> bool:
        return self.coordinator.last_update_success
