"""Fails unless the installed package answers from its network, and ranks tools with its retriever."""

from victor_edge import EdgeModelProvider, EdgeSettings

TOOLS = [
    {"name": "send_email", "description": "Send an email"},
    {"name": "get_forecast", "description": "Look up the weather"},
]

with EdgeModelProvider(EdgeSettings(effort="network", timeout_ms=60_000)) as edge:
    result = edge.classify_sync("ERROR_CLASSIFICATION", "KeyError: 'name'")
    assert (result.source, result.output.error_type) == ("model", "permanent"), result
    assert edge.search_tools("Will it rain tomorrow?", TOOLS, k=1) == ["get_forecast"], edge.warnings
