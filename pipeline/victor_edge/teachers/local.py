"""Our own GGUFs: as a teacher that needs no key, and as the student, to find what it is unsure of."""

import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from victor_edge.decisions.base import Probabilities
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.batches import map_in_parallel
from victor_edge.runtime.embedded.worker import parallel_passes
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings, Effort
from victor_edge.teachers import Query, TeacherLabel
from victor_edge.teachers.cache import AnswerCache
from victor_edge.teachers.settings import SHIPPED_NAME, TeacherSettings


class Gguf:
    def __init__(self, model: str | None, effort: Effort, threads: int | None = None) -> None:
        settings = EdgeSettings.parse({"model": model, "effort": effort, "threads": threads}, model)
        try:
            from victor_edge.runtime.embedded.cascade import EmbeddedModel

            self._model = EmbeddedModel(settings)
        except ModelUnavailable as error:
            raise InputError(str(error)) from None
        self.path = self._model.path
        self._known = {(d.name, *d.questions) for d in self._model.decisions if self._model.serves(d)}

    def predict(self, queries: Sequence[Query]) -> Iterator[Probabilities]:
        """For each query, about those of its decisions that the model was trained for, with the same labels."""
        return map_in_parallel(self._probabilities, queries, parallel_passes())

    def close(self) -> None:
        self._model.close()

    def _probabilities(self, query: Query) -> Probabilities:
        served = [decision for decision in query.decisions if (decision.name, *decision.questions) in self._known]
        deadline = time.monotonic() + LONGEST_TIMEOUT_MS / 1000
        predictions = self._model.judge(served, query.context, deadline) if served else []
        return {name: p for prediction in predictions for name, p in dict(prediction.probabilities).items()}


class LocalTeacher:
    def __init__(self, settings: TeacherSettings, answers: AnswerCache) -> None:
        self._file = settings.teacher_file
        if self._file and not self._file.is_file():
            raise InputError(f"{self._file}: no such model file")
        self._model, self._threads = str(self._file or settings.model), settings.threads
        # The shipped model teaches what it would answer. A model trained to be a teacher teaches with its network.
        self._effort: Effort = "accurate" if settings.model == SHIPPED_NAME else "network"
        self._answers = answers
        self._counts: Counter[str] = Counter()
        self.name = f"local:{Path(self._model).name}"

    def teach(self, queries: Sequence[Query]) -> Generator[TeacherLabel | None, None, None]:
        with closing(Gguf(self._model, self._effort, self._threads)) as gguf:
            digest = sha256(gguf.path)
            keys = [self._key(digest, query) for query in queries]
            saved = [self._answers.get(key) for key in keys]
            predicted = gguf.predict([query for query, answer in zip(queries, saved, strict=True) if not answer])
            for key, answer in zip(keys, saved, strict=True):
                probabilities = answer or next(predicted)
                if answer:
                    self._counts["cached answers"] += 1
                elif probabilities:
                    self._counts["answers"] += 1
                    self._answers.put(key, probabilities)
                yield TeacherLabel(probabilities, soft=True) if probabilities else None
        if queries and not self._counts:
            raise InputError(f"{gguf.path}: not trained for {queries[0].decisions[0].name} with these labels")

    def summary(self) -> dict[str, Any]:
        return dict(self._counts)

    def estimate(self, check: Sequence[Query], queries: Sequence[Query]) -> dict[str, Any]:
        digest = sha256(self._file) if self._file else None  # A model on the Hub is not fetched for an estimate.
        return {
            "forward passes": sum(self._answers.get(self._key(digest, query)) is None for query in [*check, *queries])
        }

    def _key(self, digest: str | None, query: Query) -> object:
        """The context itself, since each model file renders it in its own way."""
        return digest, self._effort, [decision.questions for decision in query.decisions], repr(query.context)
