"""A backbone from a pretrained model: its first layers, a small vocabulary, and the markers."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer, BertModel

from victor_edge.files import InputError
from victor_edge.model.encoding import CONTEXT_TOKENS, MARKERS, START
from victor_edge.model.manifest import Manifest
from victor_edge.training.network import BACKBONES, SETTINGS, Network
from victor_edge.training.prune_vocabulary import prune_vocabulary
from victor_edge.training.student import Student


def prune(name: str, revision: str | None, layers: int, vocabulary_size: int, texts: Iterable[str]) -> Student:
    """A student that has no labels yet. `name` is a folder, or a model on the Hub."""
    source = os.path.expanduser(name)  # noqa: PTH111 (it may be a name on the Hub, not a path)
    base = AutoModel.from_pretrained(source, revision=revision, dtype=torch.float32)
    config = base.config
    if config.model_type not in BACKBONES:
        raise InputError(f"shrink.base: {name} is a {config.model_type}, not a SmolLM or a BERT")
    if layers > config.num_hidden_layers:
        raise InputError(f"shrink.layers: {name} has only {config.num_hidden_layers}")
    tokenizer = AutoTokenizer.from_pretrained(source, revision=revision).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    vocabulary, kept = prune_vocabulary(tokenizer, texts, vocabulary_size - len(MARKERS))

    table = base.get_input_embeddings().weight.data
    average = table.mean(0)
    words = [average if token is None else table[token] for token in map(tokenizer.token_to_id, kept)]
    markers = {name: table[tokenizer.encode(f" {name}", add_special_tokens=False).ids].mean(0) for name in MARKERS}
    if isinstance(base, BertModel):
        markers[START] = _frame(base, tokenizer)
    base.get_input_embeddings().weight.data = torch.stack([*words, *markers.values()])

    is_decoder = config.model_type == "llama"
    config.update(SETTINGS | {"num_hidden_layers": layers, "vocab_size": len(words) + len(markers)})
    config.update({"max_position_embeddings": CONTEXT_TOKENS, "is_causal": is_decoder})
    config.update({"cut_from": Path(name).name})
    network = Network(config)
    network.backbone.load_state_dict(base.state_dict(), strict=False)
    tokens = dict(zip(markers, count(len(words))))
    return Student(network, vocabulary, Manifest(markers=tokens, moments={}, pooling="last" if is_decoder else "mean"))


def _frame(base: BertModel, tokenizer: Tokenizer) -> torch.Tensor:
    """BERT expects [CLS] first and [SEP] last, where one marker stands twice. The first position makes up for it."""
    first, last = base.get_input_embeddings().weight.data[tokenizer.encode("").ids]
    base.embeddings.position_embeddings.weight.data[0] += first - last
    return last
