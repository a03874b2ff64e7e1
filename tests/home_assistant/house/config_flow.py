from homeassistant.config_entries import ConfigFlow


class HouseFlow(ConfigFlow, domain="house"):
    async def async_step_user(self, user_input=None):
        return self.async_create_entry(title="House", data={})
