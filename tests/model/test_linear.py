import hashlib

import numpy as np

from victor_edge.decisions.text import Passage
from victor_edge.model.linear import count

PASSAGES = [
    Passage("message", "fix the failing_test in a.py, then\nrun it: fix it! " * 3, 48, 16),
    Passage("previous", "größe: 错误 déjà vu", 8, 8),
    Passage("response", "ошибка 404 — not found", 48, 16),
    Passage("error", "", 48, 16),
]


def test_the_features_are_those_that_released_models_were_trained_on():
    features = np.concatenate(count(PASSAGES)[:3]).astype("<i8")
    assert hashlib.sha256(features.tobytes()).hexdigest()[:16] == "b82ce5b1b133c739"
