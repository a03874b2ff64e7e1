"""Connecting to the proxy, and the screens that manage its voices."""

from collections.abc import Mapping
from functools import partialmethod
from typing import Any

import probatio
from homeassistant.config_entries import (
    SOURCE_REAUTH,
    SOURCE_RECONFIGURE,
    ConfigFlow,
    ConfigFlowResult,
    OptionsFlow,
)
from homeassistant.const import CONF_HOST, CONF_PORT
from homeassistant.core import callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import selector
from homeassistant.helpers.service_info.hassio import HassioServiceInfo

from .actions import ACTIONS, cancel_enrollment
from .const import CONF_SECRET, CONF_TRANSCRIBER, DEFAULT_PORT, DOMAIN
from .coordinator import Household, VoxveilEntry
from .proxy import Proxy, ProxyError

_CONNECTION = {
    probatio.Required(CONF_HOST): str,
    probatio.Required(CONF_PORT, default=DEFAULT_PORT): cv.port,
    probatio.Required(CONF_SECRET): selector.TextSelector(
        {"type": selector.TextSelectorType.PASSWORD}
    ),
}
_TRANSCRIBER = {probatio.Required(CONF_TRANSCRIBER): selector.EntitySelector({"domain": "stt"})}


class VoxveilFlow(ConfigFlow, domain=DOMAIN):
    _known: Mapping[str, Any] = {}
    """The settings that the form does not ask for."""

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: VoxveilEntry) -> OptionsFlow:
        return VoicesFlow()

    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        if not self._known and self._async_current_entries(include_ignore=False):
            return self.async_abort(reason="already_configured")
        return await self._step("user", _CONNECTION | _TRANSCRIBER, user_input)

    async def async_step_hassio(self, discovery_info: HassioServiceInfo) -> ConfigFlowResult:
        await self.async_set_unique_id(discovery_info.uuid)
        self._known = {
            key: discovery_info.config[key] for key in (CONF_HOST, CONF_PORT, CONF_SECRET)
        }
        for entry in self._async_current_entries(include_ignore=False):
            # An add-on that was installed afresh has a new secret, which nobody could type in.
            same = entry.data[CONF_HOST] == self._known[CONF_HOST]
            return self.async_update_reload_and_abort(
                entry,
                data_updates=self._known if same else {},
                reason="already_configured",
                reload_even_if_entry_is_unchanged=False,
            )
        self._abort_if_unique_id_configured()  # the user has chosen to ignore it
        return await self.async_step_addon()

    async def async_step_addon(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        return await self._step("addon", _TRANSCRIBER, user_input)

    async def async_step_reauth(self, entry_data: Mapping[str, Any]) -> ConfigFlowResult:
        self._known = entry_data
        return await self.async_step_user()

    async def async_step_reconfigure(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        self._known = self._get_reconfigure_entry().data
        return await self.async_step_user()

    async def _step(
        self, step: str, fields: dict[Any, Any], given: dict[str, Any] | None
    ) -> ConfigFlowResult:
        registry, errors = er.async_get(self.hass), {}
        settings = {**self._known, **(given or {})}
        if given:
            settings |= {key: settings[key].strip() for key in (CONF_HOST, CONF_SECRET)}
            transcriber = registry.async_get(settings[CONF_TRANSCRIBER])
            if transcriber and transcriber.platform == DOMAIN:
                errors[CONF_TRANSCRIBER] = "itself"
            elif fault := await _fault_of(settings):
                errors["base"] = fault
            else:
                # The registry's id outlasts a change of entity id.
                chosen = {CONF_TRANSCRIBER: transcriber.id} if transcriber else {}
                return self._save(settings | chosen)
        if CONF_TRANSCRIBER in settings:
            entity_id = er.async_resolve_entity_id(registry, settings[CONF_TRANSCRIBER])
            settings[CONF_TRANSCRIBER] = entity_id
        schema = self.add_suggested_values_to_schema(probatio.Schema(fields), settings)
        return self.async_show_form(step_id=step, data_schema=schema, errors=errors)

    def _save(self, settings: dict[str, Any]) -> ConfigFlowResult:
        if self.source == SOURCE_REAUTH:
            return self.async_update_reload_and_abort(self._get_reauth_entry(), data=settings)
        if self.source == SOURCE_RECONFIGURE:
            return self.async_update_reload_and_abort(self._get_reconfigure_entry(), data=settings)
        if self._async_current_entries(include_ignore=False):
            return self.async_abort(reason="already_configured")
        return self.async_create_entry(title="Voxveil", data=settings)


async def _fault_of(settings: Mapping[str, Any]) -> str | None:
    try:
        await Proxy(settings).ask("status")
    except ProxyError as error:
        return error.code if error.code in ("wrong_secret", "unreachable") else "proxy_failed"
    return None


class VoicesFlow(OptionsFlow):
    """Each page acts at once, so there is nothing to save at its end."""

    async def async_step_init(self, user_input: None = None) -> ConfigFlowResult:
        await self._household.async_refresh()
        if not self._household.last_update_success:
            return self.async_abort(reason="unavailable")
        status = self._household.data
        pages = list(ACTIONS) if status["speakers"] else ["enroll"]
        if (status["enrollment"] or {}).get("stage") == "listening":
            pages.append("cancel_enrollment")
        return self.async_show_menu(step_id="init", menu_options=pages)

    async def async_step_cancel_enrollment(self, user_input: None = None) -> ConfigFlowResult:
        try:
            await cancel_enrollment(self._household)
        except ProxyError:
            return self.async_abort(reason="unavailable")
        return self.async_abort(reason="done")

    async def _page(self, step: str, given: dict[str, Any] | None = None) -> ConfigFlowResult:
        action, problem = ACTIONS[step], None
        if given:
            try:
                await action.run(self._household, given)
            except HomeAssistantError as error:
                problem = str(error)
            else:
                return self.async_abort(reason="listening" if "satellite" in given else "done")
        names = selector.SelectSelector({"options": self._household.data["speakers"]})
        schema = action.schema() if step == "enroll" else action.schema(names)
        return self.async_show_form(
            step_id=step,
            data_schema=self.add_suggested_values_to_schema(schema, given),
            errors={"base": "refused"} if problem else {},
            description_placeholders={"problem": problem or ""},
        )

    async_step_enroll = partialmethod(_page, "enroll")
    async_step_add_speech = partialmethod(_page, "add_speech")
    async_step_link = partialmethod(_page, "link")
    async_step_rename = partialmethod(_page, "rename")
    async_step_remove = partialmethod(_page, "remove")

    @property
    def _household(self) -> Household:
        household: Household = self.config_entry.runtime_data
        return household
