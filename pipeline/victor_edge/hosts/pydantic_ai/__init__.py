"""A capability and a tool search for pydantic-ai's agents."""

from victor_edge.extras import missing_extra

try:
    from victor_edge.hosts.pydantic_ai.capability import EdgeCapability
    from victor_edge.hosts.pydantic_ai.search import EdgeSearchStrategy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra(error, "pydantic-ai"), name=error.name) from error

__all__ = ["EdgeCapability", "EdgeSearchStrategy"]
