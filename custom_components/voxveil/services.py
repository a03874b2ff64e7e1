"""Anybody may ask who spoke. Only administrators change the voices."""

import probatio
from homeassistant.core import (
    HomeAssistant,
    ServiceCall,
    ServiceResponse,
    SupportsResponse,
    callback,
)
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.service import async_register_admin_service

from .actions import ACTIONS, cancel_enrollment
from .const import DOMAIN
from .coordinator import Household
from .runs import SPEAKERS


def register_services(hass: HomeAssistant) -> None:
    schema = probatio.Schema({probatio.Optional("context_id"): cv.string})
    hass.services.async_register(DOMAIN, "get_speaker", _get_speaker, schema, SupportsResponse.ONLY)
    async_register_admin_service(hass, DOMAIN, "cancel_enrollment", _cancel)
    for name, action in ACTIONS.items():
        async_register_admin_service(hass, DOMAIN, name, _perform, action.schema())


@callback
def _get_speaker(call: ServiceCall) -> ServiceResponse:
    # Never the parent context: an entity keeps one for 5 s, whoever changes it next.
    found = call.hass.data[SPEAKERS].of(call.data.get("context_id", call.context.id))
    return {"speaker": found["speaker"], "person": found["person"], "reason": found["reason"]}


async def _perform(call: ServiceCall) -> None:
    await ACTIONS[call.service].run(_household(call.hass), dict(call.data))


async def _cancel(call: ServiceCall) -> None:
    await cancel_enrollment(_household(call.hass))


def _household(hass: HomeAssistant) -> Household:
    if not (entries := hass.config_entries.async_loaded_entries(DOMAIN)):
        raise ServiceValidationError("Add the Voxveil integration first.")
    household: Household = entries[0].runtime_data
    return household
