"""The text in a message's content, which may be a string, a list of parts or a framework's objects."""

import json
from typing import Any

from victor_edge.decisions.names import explain

Record = dict[str, Any]

WRONG_SHAPE = (LookupError, TypeError, AttributeError, RecursionError)
"""What reading a record raises when the record breaks its format."""

_MEDIA = {"image", "image_url", "input_image", "audio", "video", "document", "input_file", "tool_reference"}


def cause_of(error: Exception) -> str:
    """Why a record could not be read, from a ValueError or one of `WRONG_SHAPE`."""
    if isinstance(error, ValueError):
        return explain(error)
    return f"no key {error}" if isinstance(error, KeyError) else "a value has the wrong shape"


def fields_of(value: Any) -> Record:
    """A dict, or an object's attributes as one. Nothing is copied, which a framework's own dump would do."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def texts_in(content: Any) -> list[str]:
    """The text parts of a message, without the model's thinking. Content of another shape is given as JSON."""
    if content is None:
        return []
    if isinstance(content, str):
        return [content]
    if not isinstance(content, list):
        return [_as_json(content)]
    texts = [part if isinstance(part, str) else _text_in(fields_of(part)) for part in content]
    return [text for text in texts if isinstance(text, str)]


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(texts_in(content))


def result_text(content: Any) -> str:
    """A tool's result as text. A list may be content parts, or data that the tool returned."""
    if isinstance(content, list) and not _are_parts([fields_of(item) for item in content]):
        return _as_json(content)
    return text_of(content)


def between(text: str, start: str, end: str) -> str:
    """What a host has wrapped in its own words, or all of the text where it has not."""
    return text.partition(start)[2].partition(end)[0] if start in text else text


def _text_in(part: Record) -> object:
    if part.get("thought") or part.get("type") in ("reasoning", "reasoning_text", "thinking"):
        return None
    if part.get("type") == "text":
        return part.get("text", part.get("content"))
    return part.get("text", part.get("refusal"))


def _are_parts(items: list[Record]) -> bool:
    def is_part(item: Record) -> bool:
        kind = str(item.get("type"))
        return kind in _MEDIA or ("text" in item and (len(item) == 1 or kind.endswith("text")))

    return not items or any(map(is_part, items))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
