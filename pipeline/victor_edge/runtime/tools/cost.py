"""What a run pays for its input, with all tools and with some hidden, with and without a prompt cache."""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from victor_edge.decisions.catalog import name_of, read_tools
from victor_edge.runtime.tools.asking import with_ask_tool

# Victor's 46 schemas have this many characters to a token of cl100k_base.
_CHARACTERS_PER_TOKEN = 4.4
_FEW_TOKENS = 2000
_ASKING_TOKENS = 60
"""The agent's call for more tools, and our reply."""


class CachePrices(NamedTuple):
    """What a token costs against the ordinary input price. The defaults are Anthropic's."""

    write: float = 1.25
    read: float = 0.1


class Saving(NamedTuple):
    """One run, before and after filtering."""

    schema_before: int
    schema_after: int
    """Tokens of the tools in the first model call."""
    input_before: int
    input_after: int
    """Input tokens over all model calls."""
    cached_before: float
    cached_after: float
    """Their cost with prompt caching on, in tokens at the ordinary price."""
    missed: list[str]
    """Hidden tools that the run used. Each cost a model call to ask for it, and a rewrite of the cache."""


def count_tokens(value: Any) -> int:
    """An estimate for a text, or for anything else as compact JSON. Every provider's tokenizer differs a little."""
    text = value if isinstance(value, str) else _compact(value)
    return round(len(text) / _CHARACTERS_PER_TOKEN)


def _compact(value: Any) -> str:
    def plain(other: object) -> object:
        return other.model_dump(exclude_none=True) if isinstance(other, BaseModel) else str(other)

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def cost_little(tools: Sequence[Any], names: Container[str]) -> bool:
    """Whether these tools are cheaper to send than to risk another rewrite of the cache for."""
    return count_tokens([tool for tool in read_tools(tools) if tool.name in names]) < _FEW_TOKENS


def run_saving(
    tools: Sequence[Any],
    hidden: Iterable[str],
    messages: Iterable[Mapping[str, Any]],
    system_tokens: int = 0,
    prices: CachePrices = CachePrices(),  # noqa: B008
) -> Saving:
    """Replays OpenAI chat `messages` with the `hidden` names, such as a `ToolFilter`'s, left out of `tools`.

    Each assistant message is one model call, and the agent asks for a hidden tool by name.
    `system_tokens` stands for a system prompt that the messages lack.
    """
    unsent = set(hidden).intersection(tool.name for tool in read_tools(tools))
    full = _schema_tokens(tools, ())
    first = schema = _schema_tokens(tools, unsent)
    before: list[tuple[int, int]] = []
    after: list[tuple[int, int]] = []
    history, missed = system_tokens, list[str]()
    for message in messages:
        calls = message.get("tool_calls") or ()
        if message.get("role") == "assistant":
            before.append((full, history))
            if wanted := sorted(unsent.intersection(map(name_of, calls))):
                after.append((schema, history + _ASKING_TOKENS * len(missed)))
                missed += wanted
                unsent = set() if cost_little(tools, unsent) else unsent - set(wanted)
                schema = _schema_tokens(tools, unsent)
            after.append((schema, history + _ASKING_TOKENS * len(missed)))
        history += count_tokens(message.get("content") or "") + sum(map(count_tokens, calls))
    tokens = [sum(map(sum, calls)) for calls in (before, after)]
    return Saving(full, first, tokens[0], tokens[1], _cached(before, prices), _cached(after, prices), missed)


def _schema_tokens(tools: Sequence[Any], hidden: Iterable[str]) -> int:
    return sum(map(count_tokens, with_ask_tool(tools, hidden)))


def _cached(calls: list[tuple[int, int]], prices: CachePrices) -> float:
    """Tools come first in the cached prefix, so a call reads the last one's input only if they are the same."""
    cost, last = 0.0, (-1, 0)
    for call in calls:
        warm = sum(last) if call[0] == last[0] else 0
        cost, last = cost + prices.read * warm + prices.write * (sum(call) - warm), call
    return cost
