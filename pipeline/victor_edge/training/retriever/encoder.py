"""Tuning the sentence encoder itself, so that a request lands near the tools that it needs."""

import copy
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from pydantic import Field
from torch.nn.functional import cosine_similarity, normalize, pad
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import BertModel, get_linear_schedule_with_warmup

from victor_edge.decisions.catalog import Tool
from victor_edge.files.config import Config
from victor_edge.runtime.tools.catalog_files import LabelledCatalog
from victor_edge.runtime.tools.index import TOKENS_WEIGHT
from victor_edge.runtime.tools.reader import Reader
from victor_edge.runtime.tools.retriever import NAME_WEIGHT
from victor_edge.training import hardware, qat

_SHARPNESS = 15
_WARMUP = 0.1
_NEIGHBOURS = 3
_TEXTS_PER_PASS = 24
"""Texts of like length share a pass, so that little of it is padding."""


class TuneRecipe(Config):
    epochs: int = Field(default=0, ge=0)
    learning_rate: float = Field(default=1e-4, gt=0)
    batch_size: int = Field(default=64, ge=2)
    """Requests. Each is told apart from the tools of the others."""
    anchor: float = Field(default=2.0, ge=0)
    """How firmly each token's state is held to the base's. This keeps what the base knows, and mends rounding."""


class _Example(NamedTuple):
    ids: list[int]
    tools: tuple[int, ...]


class _Encoded(NamedTuple):
    """Texts as the runtime compares them, padded to one length."""

    vectors: torch.Tensor
    tokens: torch.Tensor
    meaningful: torch.Tensor
    drift: torch.Tensor
    """For each token, its cosine distance from the base's state."""


class _Encoder(torch.nn.Module):
    def __init__(self, backbone: BertModel, reader: Reader) -> None:
        super().__init__()
        self.backbone, self._reader = backbone, reader
        self.base = copy.deepcopy(backbone).requires_grad_(False)

    def forward(self, texts: list[list[int]]) -> _Encoded:
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        ids = pad_sequence([torch.tensor(self._reader.framed(texts[place])) for place in order], True, -1)
        ids = ids.to(hardware.device())
        present = ids >= 0
        states, base_states = (self._states(model, ids) for model in (self.backbone, self.base))
        vectors = normalize((states * present[..., None]).sum(1), dim=-1)
        meaningful = present & ~torch.isin(ids, torch.tensor(list(self._reader.fillers), device=ids.device))
        meaningful[:, 0] = ~meaningful.any(1)
        drift = 1 - cosine_similarity(states[present], base_states[present])
        back = torch.tensor(order).argsort()
        return _Encoded(vectors[back], normalize(states, dim=-1)[back], meaningful[back], drift)

    def _states(self, model: BertModel, ids: torch.Tensor) -> torch.Tensor:
        parts = []
        for rows in ids.split(_TEXTS_PER_PASS):
            length = int((rows[-1] >= 0).sum())
            with hardware.autocast():
                states = model(rows[:, :length].clamp(min=0), rows[:, :length] >= 0).last_hidden_state
            parts.append(pad(states.float(), (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(parts)


def tune_encoder(
    backbone: BertModel, reader: Reader, train: Sequence[LabelledCatalog], recipe: TuneRecipe, int4: bool, seed: int
) -> None:
    """Tunes `backbone` in place. With `int4`, gradients are taken at the weights as Q4_0 will round them."""
    tools: list[Tool] = []
    examples = []
    for labelled in train:
        places = {tool.name: place for place, tool in enumerate(labelled.tools, len(tools))}
        tools += labelled.tools
        for request in labelled.requests:
            examples.append(_Example(reader.whole(request.user_message).ids, tuple(places[n] for n in request.tools)))

    encoder = _Encoder(backbone, reader).to(hardware.device()).eval()
    # Most words never occur in the requests. If the others moved, they would move away from those.
    words = backbone.embeddings.word_embeddings.weight.requires_grad_(False)
    if int4:
        words.copy_(qat.q4_0(words))
    steps = recipe.epochs * math.ceil(len(examples) / recipe.batch_size)
    weights = [weight for weight in backbone.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, recipe.learning_rate, weight_decay=0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, round(_WARMUP * steps), steps)

    for batch in tqdm(_batches(examples, recipe, random.Random(seed)), "tuning the encoder", steps, leave=False):
        offered = sorted({place for example in batch for place in example.tools})
        needed = torch.tensor([[place in example.tools for place in offered] for example in batch])
        with qat.rounded(encoder) if int4 else nullcontext():
            requests = encoder([example.ids for example in batch])
            wholes = encoder([reader.tool(tools[place]).ids for place in offered])
            names = encoder([reader.name(tools[place]) for place in offered])
            loss = _contrastive_loss(_scores(requests, wholes, names), needed.to(hardware.device()))
            drift = torch.cat([requests.drift, wholes.drift, names.drift]).mean()
            (loss + recipe.anchor * drift).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def _batches(examples: list[_Example], recipe: TuneRecipe, rng: random.Random) -> Iterator[list[_Example]]:
    """Requests for one tool stay together, so that it is read once for all of them.

    So do those for its neighbours in the catalog, which tend to be the hardest to tell from it.
    """
    for epoch in range(recipe.epochs):
        groups = defaultdict(list)
        for example in examples:
            groups[(example.tools[0] + epoch) // _NEIGHBOURS].append(example)
        shuffled = [example for group in rng.sample(list(groups.values()), len(groups)) for example in group]
        for start in range(0, len(shuffled), recipe.batch_size):
            yield shuffled[start : start + recipe.batch_size]


def _scores(requests: _Encoded, tools: _Encoded, names: _Encoded) -> torch.Tensor:
    """What the index computes, but for shared words: a row for each request, and a column for each tool."""
    by_meaning = requests.vectors @ normalize(tools.vectors + NAME_WEIGHT * names.vectors, dim=-1).T
    with hardware.autocast():
        cosines = torch.einsum("id,tjd->itj", requests.tokens[requests.meaningful], tools.tokens)
    nearest = cosines.masked_fill(~tools.meaningful, -1).max(dim=-1).values.float()
    by_tokens = [rows.mean(dim=0) for rows in nearest.split(requests.meaningful.sum(1).tolist())]
    return by_meaning + TOKENS_WEIGHT * torch.stack(by_tokens)


def _contrastive_loss(scores: torch.Tensor, needed: torch.Tensor) -> torch.Tensor:
    """Each needed tool competes with those that are not needed, and not with the request's other tools."""
    logits = _SHARPNESS * scores
    others = logits.masked_fill(needed, -1e4).logsumexp(dim=1, keepdim=True)
    return (torch.logaddexp(logits, others) - logits)[needed].mean()
