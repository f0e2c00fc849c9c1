"""The linear tier's features of many rows at once."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from victor_edge.model.linear import BUCKETS, Features


def feature_matrix(counts: list[Features], idf: NDArray[np.floating]) -> sparse.csr_matrix:
    values, buckets = np.concatenate([c.weighted(idf) for c in counts]), np.concatenate([c.buckets for c in counts])
    ends = np.cumsum([0, *(len(found.buckets) for found in counts)])
    return sparse.csr_matrix((values, buckets, ends), shape=(len(counts), BUCKETS))
