"""The obvious design: the whole of SmolLM2-135M-Instruct at Q4_0 in llama.cpp, writing its JSON under a grammar.

It is not tuned, so it is only timed. It is given the work of a tuned model and no more: its prompt has no
instructions, and it is stopped after as many tokens as a usual answer takes.
"""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from llama_cpp import Llama, LlamaGrammar

from peers.trial import Answered, Asked, Trial, time_each
from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Decision
from victor_edge.llm.prompt import object_schema

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
_CONTEXT_TOKENS = 512
_MOST_READ = 192
"""Tokens of a context, as for MiniLM."""


def prepare(trial: Trial) -> Path:
    if not (path := trial.out / "models" / "smollm2-135m-instruct-q4_0.gguf").exists():
        from peers.literal_gguf import convert

        convert(BASE, path)
    return path


def run(model: Path, threads: int, questions: list[Asked]) -> list[Answered]:
    cores = {"n_threads": threads, "n_threads_batch": threads}
    llama = Llama(str(model), n_ctx=_CONTEXT_TOKENS, flash_attn=True, verbose=False, **cores)

    def tokenize(text: str, special: bool = False) -> list[int]:
        return llama.tokenize(text.encode(), add_bos=False, special=special)

    grammars = {decision: _grammar(decision) for decision in BUILT_IN if decision.learned}
    lengths = {decision: len(tokenize(json.dumps(decision.default | {"confidence": 0.9}))) for decision in grammars}
    before, after = tokenize("<|im_start|>user\n", True), tokenize("<|im_end|>\n<|im_start|>assistant\n", True)

    def answer(asked: Asked) -> dict[str, Any]:
        read = [f"{name}: {text}" for name, text, head, tail in asked.passages() if text and head + tail]
        tokens = tokenize("\n".join([*read, asked.decision_type.lower()]))[-_MOST_READ:]
        llama.reset()
        limits = {"max_tokens": lengths[asked.decision], "grammar": grammars[asked.decision]}
        return llama.create_completion([*before, *tokens, *after], temperature=0, **limits)["choices"][0]

    with closing(llama):
        return time_each(answer, questions)


def _grammar(decision: Decision) -> LlamaGrammar:
    properties = decision.answer.model_json_schema()["properties"]
    fields = {field: properties[field] for field in [*decision.fields, "confidence"]}
    return LlamaGrammar.from_json_schema(json.dumps(object_schema(fields)))
