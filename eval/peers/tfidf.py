"""TF-IDF and logistic regression in scikit-learn: words, word pairs, characters, and each passage's start and end."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from peers import heads
from peers.trial import Answered, Asked, Trial, time_each
from victor_edge.decisions.text import Passage
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.training.rows import Row, by_moment

_WORD = re.compile(r"\w+|[^\w\s]")
_INVERSE_PENALTY = 10
_NEVER = -30.0


class Classifier(NamedTuple):
    """The regressions of one kind of moment as one matrix: `predict` would spend longer on checks than on sums."""

    words: TfidfVectorizer
    characters: TfidfVectorizer
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    """For all of `heads.COLUMNS`, of which the weights cover the `used` ones."""
    used: list[int]

    def logits(self, passages: list[Passage]) -> NDArray[np.float32]:
        words, characters = self.words.transform([passages]), self.characters.transform([passages])
        rows = np.concatenate([words.indices, characters.indices + words.shape[1]])
        logits = self.bias.copy()
        logits[self.used] += np.concatenate([words.data, characters.data]) @ self.weights[rows]
        return logits


def prepare(trial: Trial) -> Path:
    rows = trial.training_rows()
    if not (path := trial.cached("tfidf.joblib", rows)).exists():
        with threadpool_limits(trial.threads), replacing(path) as draft:
            joblib.dump({moment.name: _fit(its_rows) for moment, its_rows in by_moment(rows).items()}, draft)
    return path


def run(model: Path, threads: int, questions: list[Asked]) -> list[Answered]:
    classifiers = joblib.load(model)
    if untaught := {asked.decision.moment.name for asked in questions} - classifiers.keys():
        raise InputError(f"the training files hold no {min(untaught)} moment")

    def answer(asked: Asked) -> dict[str, Any]:
        decision = asked.decision
        return heads.read(decision, classifiers[decision.moment.name].logits(asked.passages()))

    with threadpool_limits(threads):
        return time_each(answer, questions)


def _fit(rows: list[Row]) -> Classifier:
    common = {"sublinear_tf": True, "min_df": min(2, len(rows)), "dtype": np.float32}
    words = TfidfVectorizer(analyzer=_words, **common)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), preprocessor=_text, **common)
    texts = [row.passages for row in rows]
    features = sparse.hstack([words.fit_transform(texts), characters.fit_transform(texts)], format="csr")
    weights, bias = {}, np.full(heads.WIDTH, _NEVER, np.float32)
    for question in {question for row in rows for question in row.targets}:
        key, known = (rows[0].moment.name, question), [n for n, row in enumerate(rows) if question in row.targets]
        wanted = [heads.COLUMNS[key].start + heads.LABELS[key].index(rows[n].label(question)) for n in known]
        bias[wanted] = 0
        if len(set(wanted)) > 1:
            fitted = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300).fit(features[known], wanted)
            # Of two labels, only the second has weights.
            columns = fitted.classes_[-len(fitted.coef_) :]
            bias[columns] = fitted.intercept_
            weights |= dict(zip(columns.tolist(), fitted.coef_, strict=True))
    matrix = np.array(list(weights.values()), np.float32).reshape(len(weights), features.shape[1]).T.copy()
    return Classifier(words, characters, matrix, bias, list(weights))


def _words(passages: list[Passage]) -> list[str]:
    """Each is tagged with its passage: "done" means one thing in the request and another in the reply."""
    features = []
    for name, text, _, _ in passages:
        words = _WORD.findall(text)
        pairs = map(" ".join, pairwise(["^", *words, "$"]))
        ends = [*(f"^^{word}" for word in words[:4]), *(f"{word}$$" for word in words[-12:])]
        features += [f"{name}:{feature}" for feature in (*words, *pairs, *ends)]
    return features


def _text(passages: list[Passage]) -> str:
    return " ".join(passage.text for passage in passages)
