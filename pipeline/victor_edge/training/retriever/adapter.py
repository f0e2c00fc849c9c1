"""A linear map of pooled vectors, which fits a finished retriever to new requests in seconds."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize
from tqdm import tqdm

from victor_edge.model.linear import Floats
from victor_edge.runtime.tools.catalog_files import LabelledCatalog
from victor_edge.runtime.tools.retriever import Retriever

_SHARPNESS = 15
_BATCH = 1024


def pairs(retriever: Retriever, labelled: LabelledCatalog) -> Iterator[tuple[Floats, Floats]]:
    """Each needed tool's vector, after that of the sentence of the request that is nearest to it."""
    needed = {name for request in labelled.requests for name in request.tools}
    tools = {tool.name: retriever.read_tool(tool).vector for tool in labelled.tools if tool.name in needed}
    for request in tqdm(labelled.requests, "reading requests", leave=False):
        parts = [request.user_message] if len(request.tools) == 1 else request.user_message.split(". ")
        vectors = np.stack([retriever.read_whole(part).vector for part in parts])
        for name in request.tools:
            yield vectors[np.argmax(vectors @ tools[name])], tools[name]


def fit_adapter(requests: Floats, tools: Floats, steps: int, learning_rate: float, seed: int) -> Floats:
    """Descends from the identity on the contrastive loss: each request should be nearest to its own tool."""
    vectors = torch.tensor(np.stack([requests, tools]), dtype=torch.float32)
    adapter = torch.eye(requests.shape[1], requires_grad=True)
    optimizer = torch.optim.SGD([adapter], learning_rate)
    rng = np.random.default_rng(seed)
    for _ in tqdm(range(steps), "fitting the adapter", leave=False):
        batch = rng.permutation(len(requests))[:_BATCH]
        asked, offered = normalize(vectors[:, batch] @ adapter.T, dim=-1)
        optimizer.zero_grad()
        cross_entropy(_SHARPNESS * asked @ offered.T, torch.arange(len(batch))).backward()
        optimizer.step()
    return adapter.detach().numpy()
