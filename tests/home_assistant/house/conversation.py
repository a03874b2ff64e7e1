from homeassistant.components import conversation
from homeassistant.helpers import llm


class Agent(conversation.ConversationEntity):
    """Where a language model would be. It calls Voxveil's tool, and answers with the result."""

    _attr_name = "agent"
    supported_languages = "*"

    async def _async_handle_message(self, user_input, chat_log):
        await chat_log.async_provide_llm_data(user_input.as_llm_context("house"), "assist")
        call = conversation.AssistantContent(
            self.entity_id, tool_calls=[llm.ToolInput("voxveil__GetSpeaker", {})]
        )
        [reply] = [each async for each in chat_log.async_add_assistant_content(call)]
        answer = conversation.AssistantContent(
            self.entity_id, f"agent {reply.result.data['speaker']}"
        )
        chat_log.async_add_assistant_content_without_tools(answer)
        return conversation.async_get_result_from_chat_log(user_input, chat_log)


async def async_setup_entry(hass, entry, add_entities):
    add_entities([Agent()])
