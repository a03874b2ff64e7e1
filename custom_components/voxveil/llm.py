"""Lets a conversation agent ask who is speaking.

It is a tool and not a line of the prompt, since a conversation keeps its prompt between turns.
"""

from homeassistant.components.llm import LLMTools
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import llm

from .const import DOMAIN
from .runs import SPEAKERS


class GetSpeaker(llm.Tool):
    name = f"{DOMAIN}__GetSpeaker"
    description = (
        "Who spoke the latest message, by their voice. `speaker` is null if that is not known. "
        "Another person may speak each message, so never reuse an earlier answer."
    )
    annotations = llm.ToolAnnotations(read_only=True, destructive=False, open_world=False)
    integration = DOMAIN

    async def async_call(
        self, hass: HomeAssistant, tool_input: llm.ToolInput, llm_context: llm.LLMContext
    ) -> llm.ToolResult:
        found = hass.data[SPEAKERS].of(llm_context.context.id if llm_context.context else "")
        return llm.ToolResult(data={"speaker": found["speaker"], "person": found["person"]})


@callback
def async_get_tools(
    hass: HomeAssistant, llm_context: llm.LLMContext, api_id: str
) -> LLMTools | None:
    return LLMTools(tools=[GetSpeaker()]) if api_id == llm.LLM_API_ASSIST else None
