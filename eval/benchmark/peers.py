"""Other ways to make the same decisions. They read our rendering of a context, and share no weights with our model."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from joblib import Memory
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer

from benchmark.workload import ROOT, Line, System, Workload
from victor_edge.decisions import BUILT_IN, RENDERING
from victor_edge.decisions.base import Labels
from victor_edge.decisions.text import Passage
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import example_files, read_examples
from victor_edge.model.onnx_engine import onnxruntime  # With its telemetry off.

MINILM = "MiniLM-L6 without a head, ONNX Runtime int8, up to 192 tokens"

_WORD = re.compile(r"\w+|[^\w\s]")
_FIELD_TRAINING = ("train", "wide-train", "translated", "written")

Passages = tuple[Passage, ...]


def minilm(threads: int) -> System:
    """The published model, as a yardstick of speed."""
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(192)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a pass, but must not go on into the next system's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    # That fusion would make its passes slower.
    session = onnxruntime.InferenceSession(path, options, disabled_optimizers=["SkipLayerNormFusion"])

    def answer(decisions: list[str], context: Any) -> list[Line]:
        ids = np.array([tokenizer.encode(_text(_render(decisions[0], context))).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return [{"output": session.run(None, inputs)[0].mean(axis=1)}]

    return answer


class Classifier:
    """A vectorizer for each kind of moment, and an estimator for each question."""

    def __init__(self, data: dict[str, dict[Passages, Labels]], vectorizer: BaseEstimator, head: BaseEstimator) -> None:
        self._vectorizers, self._heads = {}, {}
        for moment, labelled in data.items():
            self._vectorizers[moment] = clone(vectorizer)
            features, targets = self._vectorizers[moment].fit_transform(list(labelled)), list(labelled.values())
            for name in set().union(*targets):
                rows = [row for row, target in enumerate(targets) if name in target]
                fitted = self._heads[moment, name] = clone(head).fit(features[rows], [targets[n][name] for n in rows])
                if hasattr(fitted, "coef_"):  # In any other layout, each prediction would copy the weights.
                    fitted.coef_ = np.asfortranarray(fitted.coef_, np.float32)

    def __call__(self, decisions: list[str], context: Any) -> list[Line]:
        moment, answers = BUILT_IN[decisions[0]].moment.name, []
        features = self._vectorizers[moment].transform([_render(decisions[0], context)])
        for name in decisions:
            labels = {q.name: str(self._heads[moment, q.name].predict(features)[0]) for q in BUILT_IN[name].questions}
            answers.append({"output": BUILT_IN[name].output(labels)})
        return answers


def trained(work: Workload) -> dict[str, System]:
    """Fitted again only when the training data or the rendering changes."""
    field = [work.shared / f"field/{name}.jsonl.xz" for name in _FIELD_TRAINING if work.shared.exists()]
    files = example_files([ROOT / "data/train", *field])
    return Memory(work.out / "peers", verbose=0).cache(_fit, ignore=["files"])(files, [RENDERING, *map(sha256, files)])


def _fit(files: list[Path], cache_key: object) -> dict[str, System]:
    from model2vec.distill import distill

    data: dict[str, dict[Passages, Labels]] = defaultdict(lambda: defaultdict(dict))
    for example in read_examples(files):
        moment = example.decision.moment
        data[moment.name][tuple(moment.render(example.context))] |= example.labels
    static = FunctionTransformer(_embed, kw_args={"model": distill("sentence-transformers/all-MiniLM-L6-v2")})
    tfidf = TfidfVectorizer(analyzer=_terms, sublinear_tf=True, min_df=2, dtype=np.float32)
    return {
        "Frozen model2vec of MiniLM-L6, logistic": Classifier(data, static, LogisticRegression(C=3, max_iter=300)),
        "TF-IDF, linear SVM": Classifier(data, tfidf, LinearSVC(C=0.5, random_state=0)),
        "The most common answer": Classifier(data, FunctionTransformer(_no_features), DummyClassifier()),
    }


def _embed(moments: Sequence[Passages], model: Any) -> np.ndarray:
    """Two embeddings side by side: of the passage that gets the most tokens, and of all passages."""
    texts = []
    for passages in moments:
        main = sorted(passages, key=lambda passage: passage.head + passage.tail)[-1:]
        texts += [_text(main), _text(passages)]
    return model.encode(texts, use_multiprocessing=False).reshape(len(moments), -1).astype(np.float32)


def _terms(passages: Passages) -> list[str]:
    """Words, their pairs and stems, and each passage's ends. "Done" differs between a request and a reply."""
    terms = []
    for passage in passages:
        words = _WORD.findall(passage.text)
        pairs = map(" ".join, pairwise(["^", *words, "$"]))
        stems = [f"{word[:4]}~" for word in words if len(word) > 4]
        ends = [*(f"^^{word}" for word in words[:4]), *(f"{word}$$" for word in words[-12:])]
        terms += [f"{passage.name}:{term}" for term in (*words, *pairs, *stems, *ends)]
    return terms


def _no_features(moments: Sequence[Passages]) -> np.ndarray:
    return np.zeros((len(moments), 1))


def _text(passages: Sequence[Passage]) -> str:
    return "\n".join(passage.text for passage in passages)


def _render(decision: str, context: Any) -> Passages:
    moment = BUILT_IN[decision].moment
    return tuple(moment.render(moment.parse(context)))
