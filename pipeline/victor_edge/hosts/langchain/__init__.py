"""Middleware and a tool search for LangChain's `create_agent`."""

from victor_edge.extras import missing_extra

try:
    from victor_edge.hosts.langchain.middleware import EdgeMiddleware
    from victor_edge.hosts.langchain.search import EdgeToolRetriever
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra(error, "langchain"), name=error.name) from error

__all__ = ["EdgeMiddleware", "EdgeToolRetriever"]
