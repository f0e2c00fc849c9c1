"""One message of OpenAI's, Anthropic's, Gemini's, Bedrock's, LangChain's, Vercel's or OpenTelemetry's."""

from typing import Any

from victor_edge.decisions.names import resolve
from victor_edge.logs.content import Record, fields_of, texts_in
from victor_edge.logs.messages import pydantic_ai, responses
from victor_edge.logs.messages.parts import (
    HOSTED_CALLS,
    CallPart,
    ResultPart,
    call_of,
    calls_then_results,
    first_of,
    tool_part,
)
from victor_edge.logs.transcript import Transcript

_ROLES = {
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai", "model"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
    **dict.fromkeys(["system", "developer"], "system"),
}
# LangChain names a message's role by its type or by its class.
_LANGCHAIN_TYPES = {
    spelling: _ROLES[name.lower()]
    for name in ("Human", "AI", "Tool", "Function", "System")
    for spelling in (name.lower(), f"{name}Message", f"{name}MessageChunk")
} | dict.fromkeys(["remove", "RemoveMessage"], "system")


def is_message(record: Record) -> bool:
    message = _unwrapped(record)
    is_langchain = str(message.get("type")) in _LANGCHAIN_TYPES and "content" in message
    return "role" in message or "parts" in message or is_langchain or responses.is_item(message)


def read_message(given: Any, transcript: Transcript, response: object = None) -> None:
    """Raises ValueError for what is no message. `response` names the model's response, if it spans several."""
    message = _unwrapped(given)
    role = _role_of(message)
    if role == "assistant":
        _read_assistant(message, transcript, response or object())
        transcript.spend(message.get("usage_metadata"), ("input_tokens",), ("output_tokens",))
    elif role in ("user", "tool"):
        _read_results(message, role, transcript)
    elif role == "system":
        transcript.host(_content_of(message))
    elif pydantic_ai.is_message(message):
        pydantic_ai.read(message, transcript)
    elif "type" in message:
        responses.read_item(message, transcript)
    else:
        raise ValueError("not a chat message: it has no role")


def texts_to_agent(given: Any) -> list[str]:
    """The texts that a message sends in the user's role or the system's. Far quicker than reading it."""
    message = _unwrapped(given)
    role = _role_of(message)
    if role in ("user", "system"):
        return texts_in(_content_of(message))
    return pydantic_ai.prompts_in(message) if message.get("kind") == "request" else []


def is_system(given: Any) -> bool:
    return _role_of(_unwrapped(given)) == "system"


def _unwrapped(given: Any) -> Record:
    if isinstance(given, dict) and ("content" in given or "role" in given):
        return given
    if isinstance(given, str):
        return {"role": "user", "content": given}
    if isinstance(given, tuple):
        return {"role": given[0], "content": given[1]}
    message = fields_of(given)
    if "content" in message:
        return message
    if "raw_item" in message:  # An item of the OpenAI Agents SDK
        return fields_of(message["raw_item"])
    if "lc" in message and "kwargs" in message:  # LangChain's dumpd
        return {"type": message["id"][-1]} | message["kwargs"]
    if "type" in message and isinstance(message.get("data"), dict):  # LangChain's messages_to_dict
        return {"type": message["type"]} | message["data"]
    return message


def _role_of(message: Record) -> str | None:
    role = message.get("role")
    if role is not None:
        return _ROLES.get(role) or _ROLES[resolve("role", role, _ROLES)]
    if "parts" in message and "kind" not in message:  # Gemini lets the user's role go unsaid.
        return "user"
    kind = message.get("type", "")
    if kind not in _LANGCHAIN_TYPES and kind and "content" in message and not responses.is_item(message):
        kind = resolve("message type", kind, _LANGCHAIN_TYPES)
    return _LANGCHAIN_TYPES.get(kind)


def _content_of(message: Record) -> Any:
    return message["content"] if "content" in message else message.get("parts")


def _read_results(message: Record, role: str, transcript: Transcript) -> None:
    content = _content_of(message)
    parts = [tool_part(fields_of(part)) for part in content] if isinstance(content, list) else []
    results = [part for part in parts if isinstance(part, ResultPart)]
    for result in results:
        transcript.result(*result)
    if role == "user" and parts and not results and not texts_in(content):
        transcript.begin("")  # An image or a file, with no words.
    elif role == "user":
        transcript.user(content)
    elif not results:
        failed = message.get("status") == "error" or message.get("is_error")
        transcript.result(content, failed, first_of(message, "tool_call_id", "toolCallId"))


def _read_assistant(message: Record, transcript: Transcript, response: object) -> None:
    """Text goes with the calls beside it. What follows the result of a tool that the provider ran is said after it."""
    content = message.get("parts") or message.get("content") or message.get("refusal")
    if isinstance(message.get("parts"), list) and isinstance(content, list):
        content = list(calls_then_results(content))
    transcript.respond()
    listed = _listed_calls(message)
    listed_ids = [call.id for call in listed]
    said: list[Any] = []
    calls: list[CallPart] = []
    for given in content if isinstance(content, list) else texts_in(content):
        part = tool_part(fields_of(given))
        if isinstance(part, ResultPart):
            _act(said, calls, transcript, response)
            transcript.result(*part)
            said, calls, response = [], [], object()
        elif part is None:
            said.append(given)
        elif part.id not in listed_ids:  # LangChain holds a call both as a part and in its list.
            calls.append(part)
            if fields_of(given).get("type") in HOSTED_CALLS:
                _act(said, calls, transcript, response)
                said, calls, response = [], [], object()
    _act(said, calls + listed, transcript, response)


def _listed_calls(message: Record) -> list[CallPart]:
    calls = [*(first_of(message, "tool_calls", "toolCalls") or ()), *(message.get("invalid_tool_calls") or ())]
    if not calls and first_of(message, "function_call"):
        calls = [message["function_call"]]
    return [call_of(fields_of(call)) for call in calls]


def _act(said: list[Any], calls: list[CallPart], transcript: Transcript, response: object) -> None:
    if said:
        transcript.say(said)
    for call in calls:
        transcript.call(*call, response)
