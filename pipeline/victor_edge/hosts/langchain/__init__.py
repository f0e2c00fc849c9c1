"""Middleware for LangChain's `create_agent`."""

try:
    from victor_edge.hosts.langchain.middleware import EdgeMiddleware
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error.name} is not installed; run `pip install 'victor-edge-model[langchain]'`", name=error.name
    ) from error

__all__ = ["EdgeMiddleware"]
