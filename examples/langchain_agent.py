"""A LangChain agent with the middleware. Its scripted model makes the mistakes that real ones make.

python examples/langchain_agent.py [PROVIDER:MODEL]
"""

import sys
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from victor_edge.hosts.langchain import EdgeMiddleware

faults = [ConnectionResetError("read ECONNRESET: connection reset by peer")]


@tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    if faults:
        raise faults.pop()
    return f"It is 14 C and raining in {city}."


@tool
def send_email(to: str, body: str) -> str:
    """Send an e-mail."""
    return f"Sent to {to}."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self


SCRIPT = [
    AIMessage("I need the current conditions first. Let me check the weather now."),  # Stops too early.
    AIMessage("", tool_calls=[{"name": "getWeather", "args": {"City": "Oslo"}, "id": "1"}]),  # Misspells the call.
    AIMessage("Yes, take an umbrella: it is 14 C and raining in Oslo."),
]

if __name__ == "__main__":
    model = sys.argv[1] if len(sys.argv) > 1 else ScriptedModel(messages=iter(SCRIPT))
    # Looking up the weather twice does no harm. Sending an e-mail twice would, so that is never retried.
    middleware = EdgeMiddleware(retry_tools=["get_weather"], max_tool_calls=10)
    agent = create_agent(model, [get_weather, send_email], middleware=[middleware])
    result = agent.invoke({"messages": [{"role": "user", "content": "Do I need an umbrella in Oslo?"}]})
    for message in result["messages"]:
        calls = [f"{call['name']}({call['args']})" for call in getattr(message, "tool_calls", [])]
        print(f"{message.type:>5}:", message.text or ", ".join(calls))
