"""MiniLM-L6 on ONNX Runtime, in int8."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from peers import heads
from peers.trial import Answered, Asked, Trial, time_each
from victor_edge.decisions.text import Passage
from victor_edge.files.atomic import replacing
from victor_edge.runtime.embedded.encoding import MARKERS, START, encode

BASE = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 192
_STRETCHES = (4, 2.5, 2, 1.75, 1.5, 1.25, 1)


class Encoder:
    """A passage may take several times the tokens that our network gives it, as long as the whole fits."""

    def __init__(self, short: bool = False) -> None:
        self._tokenizer = Tokenizer.from_pretrained(BASE)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        token = self._tokenizer.token_to_id
        self._markers = {name: token(f"[unused{n}]") for n, name in enumerate(MARKERS)} | {START: token("[CLS]")}
        self._end = token("[SEP]")
        self._stretches = (1,) if short else _STRETCHES

    def __call__(self, passages: list[Passage]) -> list[int]:
        tokenize = cache(lambda text: self._tokenizer.encode(text, add_special_tokens=False).ids)
        for stretch in self._stretches:
            longer = [p._replace(head=int(p.head * stretch), tail=int(p.tail * stretch)) for p in passages]
            if len(ids := encode(longer, tokenize, self._markers)) <= MOST_TOKENS:
                break
        return [*ids[:MOST_TOKENS][:-1], self._end]


def prepare(trial: Trial) -> Path:
    rows = trial.training_rows() if trial.peer_epochs else []
    if not (path := trial.cached(f"minilm-{trial.peer_epochs}-epochs-{heads.WIDTH}-labels.onnx", rows)).exists():
        from peers.minilm_tuning import export, tune

        with replacing(path) as draft:
            export(tune(BASE, rows, Encoder(), trial.peer_epochs, trial.threads), draft)
    return path


def run(model: Path, threads: int, questions: list[Asked], short: bool = False) -> list[Answered]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # That fusion makes a pass 7% slower on AVX2.
    session = onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
    encoder = Encoder(short)

    def answer(asked: Asked) -> dict[str, Any]:
        (logits,) = session.run(None, {"ids": np.array([encoder(asked.passages())], np.int64)})
        return heads.read(asked.decision, logits[0])

    return time_each(answer, questions)
