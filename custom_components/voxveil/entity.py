"""What the sensors share."""

from homeassistant.helpers.update_coordinator import CoordinatorEntity

from .coordinator import Household


class HouseholdEntity(CoordinatorEntity[Household]):
    _attr_has_entity_name = True

    def __init__(self, household: Household, key: str) -> None:
        super().__init__(household)
        self._attr_translation_key = key
        self._attr_unique_id = f"{household.config_entry.entry_id}-{key}"
        self._attr_device_info = household.device
