"""A run configuration and a tool search for the OpenAI Agents SDK."""

from victor_edge.extras import missing_extra

try:
    from victor_edge.hosts.openai_agents.model import EdgeModel, edge_run_config
    from victor_edge.hosts.openai_agents.selection import edge_tools
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra(error, "openai-agents"), name=error.name) from error

__all__ = ["EdgeModel", "edge_run_config", "edge_tools"]
