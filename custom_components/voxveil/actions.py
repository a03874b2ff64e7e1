"""The changes that users can make. Each is a service, and a page of the options flow."""

import asyncio
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import probatio
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import selector

from .coordinator import Household
from .guide import Guide

_TEXT = selector.TextSelector()
_PERSON = {probatio.Optional("person"): selector.EntitySelector({"domain": "person"})}
_LISTENING = {
    probatio.Required("satellite"): selector.EntitySelector({"domain": "assist_satellite"}),
    probatio.Optional("allow_duplicate", default=False): selector.BooleanSelector(),
}


@dataclass(frozen=True)
class Action:
    perform: Callable[..., Awaitable[None]]
    fields: dict[Any, Any]
    """Besides the speaker's name."""

    def schema(self, name: selector.Selector[Any] = _TEXT) -> probatio.Schema:
        return probatio.Schema({probatio.Required("name"): name, **self.fields})

    async def run(self, household: Household, given: dict[str, Any]) -> None:
        # Links are kept under the proxy's spelling of a name.
        names = {
            key: unicodedata.normalize("NFC", given[key]).strip()
            for key in given.keys() & {"name", "new_name"}
        }
        await self.perform(household, **given | names)


async def _enroll(household: Household, name: str, person: str | None = None, **how: Any) -> None:
    if person:
        household.registry_id(person)  # refused before anything has begun
    await _listen(household, name, more=False, **how)
    household.link(name, person)


async def _add_speech(household: Household, name: str, **how: Any) -> None:
    await _listen(household, name, more=True, **how)


async def _listen(household: Household, name: str, satellite: str, **how: bool) -> None:
    if not household.hass.states.get(satellite):
        raise ServiceValidationError(f"There is no {satellite}.")
    status = await household.ask("enroll", name=name, satellite=satellite, **how)
    await _dismiss_guide(household)
    household.guide = household.config_entry.async_create_background_task(
        household.hass, Guide(household, status["enrollment"]).run(), "voxveil enrolment"
    )


async def _dismiss_guide(household: Household) -> None:
    if household.guide:
        household.guide.cancel()
        await asyncio.wait([household.guide])


async def _rename(household: Household, name: str, new_name: str) -> None:
    await household.ask("rename", name=name, new_name=new_name)
    person = household.person_of(name)
    household.link(name, None)
    household.link(new_name, person)


async def _remove(household: Household, name: str) -> None:
    await household.ask("remove", name=name)
    household.link(name, None)


async def _link(household: Household, name: str, person: str | None = None) -> None:
    if name not in (await household.ask("status"))["speakers"]:
        raise ServiceValidationError(f"{name} is not enrolled.")
    household.link(name, person)


async def cancel_enrollment(household: Household) -> None:
    await _dismiss_guide(household)
    await household.ask("cancel")


ACTIONS = {
    "enroll": Action(_enroll, _PERSON | _LISTENING),
    "add_speech": Action(_add_speech, _LISTENING),
    "link": Action(_link, _PERSON),
    "rename": Action(_rename, {probatio.Required("new_name"): _TEXT}),
    "remove": Action(_remove, {}),
}
