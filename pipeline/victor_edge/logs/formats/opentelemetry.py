"""OpenTelemetry spans with `gen_ai.input.messages` and `gen_ai.output.messages`, from OTLP or the console exporter."""

import json
from collections.abc import Iterator
from typing import Any

from victor_edge.logs.content import Record, fields_of
from victor_edge.logs.messages.parts import first_of

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"


def starts_replay(record: Record) -> bool:
    is_span = "attributes" in record and "role" not in record and "messages" not in record
    return is_span or "resourceSpans" in record or _INPUT in record


class Replay:
    """Each call of a model repeats the conversation so far, so only the longest list of messages is kept."""

    def __init__(self) -> None:
        self._longest: dict[object, Record] = {}

    def apply(self, record: Record) -> None:
        if not starts_replay(record):
            raise ValueError("not a span")
        scopes = [scope for resource in record.get("resourceSpans", []) for scope in resource["scopeSpans"]]
        for span in [span for scope in scopes for span in scope.get("spans", [])] or [record]:
            self._add(span)

    def conversations(self) -> Iterator[Record]:
        return iter(self._longest.values())

    def _add(self, span: Record) -> None:
        attributes = span.get("attributes", span)
        if isinstance(attributes, list):
            attributes = {pair["key"]: _plain(pair["value"]) for pair in attributes}
        messages = _listed(attributes.get(_INPUT)) + _listed(attributes.get(_OUTPUT))[:1]
        trace = first_of(span, "traceId", "trace_id") or fields_of(span.get("context")).get("trace_id")
        id = attributes.get("gen_ai.conversation.id") or trace
        # The agents of one trace differ in how they open.
        opening = next((message for message in messages if message["role"] == "user"), None)
        key = (id, json.dumps(opening))
        if messages and len(messages) >= len(self._longest.get(key, {}).get("messages", [])):
            self._longest[key] = {"id": id, "agent": attributes.get("gen_ai.agent.name"), "messages": messages}


def _listed(messages: Any) -> list[Record]:
    return json.loads(messages) if isinstance(messages, str) else messages or []


def _plain(value: Record) -> Any:
    """OTLP wraps each value in the name of its type."""
    if "arrayValue" in value:
        return [_plain(item) for item in value["arrayValue"].get("values", [])]
    if "kvlistValue" in value:
        return {pair["key"]: _plain(pair["value"]) for pair in value["kvlistValue"].get("values", [])}
    return next(iter(value.values()), None)
