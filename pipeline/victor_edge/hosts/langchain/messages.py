"""Reading a LangChain conversation, and the messages that we add to it."""

from collections.abc import Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

M = TypeVar("M", bound=BaseMessage)
Messages = Sequence[BaseMessage]

_NOTE = "victor_edge"


def note_of(message: BaseMessage) -> dict[str, Any]:
    """What we wrote on a message. Its metadata is saved with the conversation, and never sent to a model."""
    return message.response_metadata.get(_NOTE) or {}


def noted(message: M, **note: Any) -> M:
    metadata = message.response_metadata | {_NOTE: note_of(message) | note}
    return message.model_copy(update={"response_metadata": metadata})


def notice(kind: str, text: str) -> HumanMessage:
    return noted(HumanMessage(text), added=kind)


def refusal(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(f"Not run: {why}", name=call["name"], tool_call_id=call["id"], status="error")


def this_turn(messages: Messages) -> Messages:
    """The user's last message, and all that follows it."""
    spoken = (n for n in reversed(range(len(messages))) if messages[n].type == "human" and not note_of(messages[n]))
    return messages[next(spoken, 0) :]


def last_reply(messages: Messages) -> AIMessage:
    """An empty one if the agent has not spoken."""
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), AIMessage(""))


def our_answer(reply: BaseMessage, call: ToolCall) -> str | None:
    """The result of a call of one of the tool filter's two tools."""
    return note_of(reply).get("answers", {}).get(call["id"])


def work_calls(messages: Messages) -> list[ToolCall]:
    """The agent's calls, without those that only look for more tools."""
    replies = (message for message in messages if isinstance(message, AIMessage))
    return [call for reply in replies for call in reply.tool_calls if our_answer(reply, call) is None]
