"""The bodies of the HTTP API, and their schemas for its OpenAPI document."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from victor_edge import EdgeModelProvider
from victor_edge.decisions.result import Source
from victor_edge.guard import GuardOptions


class Decided(BaseModel):
    decision_type: str
    output: dict[str, Any]
    confidence: float
    unsure: bool
    source: Source
    latency_ms: float
    fallback: str | None = Field(None, description="Why the model did not answer, if it was meant to.")
    id: str | None = Field(None, description="The decision's name in the log, where there is one.")


class Problem(BaseModel):
    error: str


class DecidedBatch(BaseModel):
    results: list[Decided | Problem]


class Conversation(BaseModel):
    """Other keys are ignored, so the body of a chat request can be sent as it is."""

    messages: list[Any] = Field(validation_alias=AliasChoices("messages", "input", "contents"))
    tools: list[Any] | bool | None = None
    options: GuardOptions = GuardOptions()
    conversation_id: str | None = None


def question_schema(edge: EdgeModelProvider) -> dict[str, Any]:
    contexts = [f"{d.name}: {', '.join(d.moment.context.model_fields)}." for d in edge.decisions]
    meaning = "A context, or a text that stands for its first field. " + " ".join(contexts)
    fields = {
        "decision_type": {"type": "string", "enum": [decision.name for decision in edge.decisions]},
        "input": {"type": ["object", "string"], "description": meaning},
    }
    return {"type": "object", "properties": fields, "required": list(fields)}


def conversation_schema() -> dict[str, Any]:
    """Without references, which would point outside the OpenAPI document."""
    schema = Conversation.model_json_schema()
    schema["properties"]["options"] = schema.pop("$defs")["GuardOptions"]
    return schema


def request_body(schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
