"""The obvious design: the whole of SmolLM2-135M-Instruct at Q4_0 in llama.cpp, writing its JSON under a grammar.

It is not tuned, so it is only timed. Its prompt is as short as a tuned model's would be: no instructions.
"""

import json
from pathlib import Path
from typing import Any

from llama_cpp import Llama, LlamaGrammar

from peers.trial import Answered, Asked, Trial, time_each
from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Decision

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
_CONTEXT_TOKENS = 1024
_USUAL_MEMBERS = 3


def prepare(trial: Trial) -> Path:
    if not (path := trial.out / "models" / "smollm2-135m-instruct-q4_0.gguf").exists():
        from peers.literal_gguf import convert

        convert(BASE, path)
    return path


def run(model: Path, threads: int, questions: list[Asked]) -> list[Answered]:
    llama = Llama(
        str(model), n_ctx=_CONTEXT_TOKENS, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False
    )
    grammars = {decision: _grammar(decision) for decision in BUILT_IN if decision.learned}
    opening, closing = (
        llama.tokenize(text, add_bos=False, special=True)
        for text in (b"<|im_start|>user\n", b"<|im_end|>\n<|im_start|>assistant\n")
    )

    def answer(asked: Asked) -> dict[str, Any]:
        read = [f"{name}: {text}" for name, text, head, tail in asked.passages() if text and head + tail]
        tokens = llama.tokenize("\n".join([*read, asked.decision_type.lower()]).encode(), add_bos=False)
        llama.reset()
        reply = llama.create_completion(
            [*opening, *tokens[-_CONTEXT_TOKENS // 2 :], *closing],
            max_tokens=None,
            temperature=0,
            grammar=grammars[asked.decision],
        )
        return json.loads(reply["choices"][0]["text"])

    return time_each(answer, questions)


def _grammar(decision: Decision) -> LlamaGrammar:
    """Sets and the confidence are bounded, so that the untuned model writes no more than a tuned one would."""
    properties = decision.answer.model_json_schema()["properties"]
    fields = {field: properties[field] for field in decision.fields}
    fields = {k: v | {"maxItems": _USUAL_MEMBERS} if v.get("type") == "array" else v for k, v in fields.items()}
    fields["confidence"] = {"enum": [tenths / 10 for tenths in range(11)]}
    return LlamaGrammar.from_json_schema(json.dumps({"type": "object", "properties": fields, "required": list(fields)}))
