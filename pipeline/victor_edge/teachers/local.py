"""Our own GGUFs: a large one as a teacher that needs no key, and the student, to find what it is unsure of."""

import time
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from victor_edge.decisions.base import Probabilities
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings, Effort
from victor_edge.teachers import Query, TeacherLabel
from victor_edge.teachers.cache import AnswerCache


class Gguf:
    def __init__(self, model: str | None, effort: Effort, threads: int | None = None) -> None:
        settings = EdgeSettings.parse({"model": model, "effort": effort, "threads": threads}, model)
        try:
            from victor_edge.runtime.embedded.cascade import EmbeddedModel

            self._model = EmbeddedModel(settings)
        except ModelUnavailable as error:
            raise InputError(str(error)) from None
        self.path = self._model.path

    def probabilities(self, query: Query) -> Probabilities:
        """About those of the decisions that the model was trained for, with the same labels."""
        known = {(d.name, *d.questions) for d in self._model.decisions if self._model.serves(d)}
        served = [decision for decision in query.decisions if (decision.name, *decision.questions) in known]
        deadline = time.monotonic() + LONGEST_TIMEOUT_MS / 1000
        judged = self._model.judge(served, query.context, deadline) if served else []
        return {name: chances for prediction in judged for name, chances in dict(prediction.probabilities).items()}

    def certainty(self, query: Query) -> float:
        """The confidence in the least certain of the decisions; zero if the model cannot make one of them."""
        probabilities = self.probabilities(query)
        return min(
            d.confidence(probabilities) if d.questions[0].name in probabilities else 0.0 for d in query.decisions
        )

    def close(self) -> None:
        self._model.close()


class LocalTeacher:
    def __init__(self, model: str, threads: int | None, answers: AnswerCache) -> None:
        self._gguf = Gguf(model, "network", threads)
        self._answers = answers
        self._digest = sha256(self._gguf.path)
        self._counts: Counter[str] = Counter()
        self.name = f"local:{self._gguf.path.name}"

    def teach(self, queries: Sequence[Query]) -> Generator[TeacherLabel | None, None, None]:
        with closing(self._gguf):
            for query in queries:
                if probabilities := self._answers.get(key := self._key(query)):
                    self._counts["cached answers"] += 1
                elif probabilities := self._gguf.probabilities(query):
                    self._counts["answers"] += 1
                    self._answers.put(key, probabilities)
                yield TeacherLabel(probabilities, soft=True) if probabilities else None
        if queries and not self._counts:
            raise InputError(f"{self._gguf.path}: not trained for {queries[0].decisions[0].name} with these labels")

    def summary(self) -> dict[str, Any]:
        return dict(self._counts)

    def estimate(self, queries: Sequence[Query]) -> dict[str, Any]:
        return {"forward passes": sum(self._answers.get(self._key(query)) is None for query in queries)}

    def _key(self, query: Query) -> object:
        decisions, context = query
        return self._digest, [d.questions for d in decisions], decisions[0].moment.render(context)
