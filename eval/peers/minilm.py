"""MiniLM-L6 on ONNX Runtime, in int8. It has the shipped network's weights, so it is tuned as well as we can."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from peers import heads
from peers.trial import Answered, Asked, Trial, time_each
from victor_edge.decisions.text import Passage
from victor_edge.files.atomic import replacing
from victor_edge.files.checksums import sha256
from victor_edge.model.encoding import encode
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.location import SHIPPED

MOST_TOKENS = 192
_STRETCHES = (4, 2.5, 2, 1.75, 1.5, 1.25, 1)


class Encoder:
    """A passage may take several times the tokens that our network gives it, as long as the whole fits."""

    def __init__(self, tokenizer: Path, short: bool) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.normalizer = normalizers.BertNormalizer()
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._markers = Tiers(SHIPPED, threads=1).manifest.markers
        self._stretches = (1,) if short else _STRETCHES

    def __call__(self, passages: list[Passage]) -> list[int]:
        tokenize = cache(lambda text: self._tokenizer.encode(text, add_special_tokens=False).ids)
        for stretch in self._stretches:
            longer = [p._replace(head=int(p.head * stretch), tail=int(p.tail * stretch)) for p in passages]
            if len(ids := encode(longer, tokenize, self._markers)) <= MOST_TOKENS:
                break
        return [*ids[:-1][: MOST_TOKENS - 1], ids[-1]]


def prepare(trial: Trial) -> Path:
    if not (path := trial.out / "models" / f"{sha256(SHIPPED)[:12]}-minilm.onnx").exists():
        from peers.minilm_onnx import export

        with replacing(path) as draft:
            export(SHIPPED, draft, path.with_suffix(".json"))
    return path


def run(model: Path, threads: int, questions: list[Asked], short: bool = False) -> list[Answered]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # That fusion makes a pass 7% slower on AVX2.
    session = onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
    encoder = Encoder(model.with_suffix(".json"), short)

    def answer(asked: Asked) -> dict[str, Any]:
        (logits,) = session.run(None, {"ids": np.array([encoder(asked.passages())], np.int64)})
        return heads.read(asked.decision, logits[0])

    return time_each(answer, questions)
