"""Victor's `decisions.jsonl`. Only its LLM's answers are labels: a heuristic's, a cache's or ours are not."""

import ast
import re
from typing import Any

from victor_edge.decisions.base import Decision, Output
from victor_edge.decisions.victor import COUNTERPARTS
from victor_edge.files.examples import Example
from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations

_ENUM = re.compile(r"<\w{1,50}\.\w{1,50}: ('[\w-]{0,50}')>")
_LONGEST_OUTPUT = 10_000


def recognises(record: Record) -> bool:
    return "decision_id" in record and "type" in record and "input" in record


def read(record: Record, log: Conversations) -> None:
    if record["type"] not in COUNTERPARTS:
        return
    name, key, _ = COUNTERPARTS[record["type"]]
    decision, given = log.decisions[name], log.excerpts().json(record["input"], 1000)
    # Victor asks some decisions about an empty text too.
    text = (given.get(key) or "").strip()
    if not text:
        return
    main: Any = [{"tool": tool.strip()} for tool in text.split(",")] if key == "last_tools" else text
    context = decision.moment.parse(given | {decision.moment.main_field: main})
    taught = record.get("source") == "llm" and "victor-edge" not in str(record.get("model_version"))
    output = _output(decision, record.get("output")) if taught else {}
    group = log.excerpts().name(record.get("session_id") or record.get("trace_id")) or None
    # An LLM's answer is logged twice, and only the second copy names its session.
    if log.examples and (log.examples[-1].context, log.examples[-1].output) == (context, output):
        log.examples.pop()
    origin = "victor_llm" if output else None
    log.examples.append(Example(decision, context, output, group=group, source="victor", origin=origin))


def _output(decision: Decision, logged: object) -> Output:
    """`logged` is a Python repr. A field whose label is Victor's alone is left out."""
    try:
        answer = ast.literal_eval(_ENUM.sub(r"\1", str(logged)[:_LONGEST_OUTPUT]))
    except (ValueError, SyntaxError, MemoryError):
        return {}
    output: Output = {}
    for field in decision.fields if isinstance(answer, dict) else ():
        if answer.get(field) is not None and _is_valid(decision, output | {field: answer[field]}):
            output[field] = answer[field]
    return decision.output(decision.labels(output)) if decision.learned else output


def _is_valid(decision: Decision, output: Output) -> bool:
    try:
        decision.labels(output) if decision.learned else decision.answer(**output)
    except ValueError:
        return False
    return True
