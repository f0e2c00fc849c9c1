"""A student from a pretrained model: its first layers, a small vocabulary, and the markers."""

import os
from collections.abc import Iterable
from itertools import count

import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer, BertModel

from victor_edge.files import InputError
from victor_edge.model.encoding import CONTEXT_TOKENS, MARKERS, START
from victor_edge.model.manifest import Manifest
from victor_edge.training import vocabulary
from victor_edge.training.network import BACKBONES, SETTINGS, Network
from victor_edge.training.student import Student

# The last norm suits the base model's own head and depth. This even gain lets a new head learn quickly.
_FINAL_GAIN = 4.0


def cut(name: str, layers: int, text_tokens: int, texts: Iterable[str]) -> Student:
    source = os.path.expanduser(name)  # noqa: PTH111 (it may be a name on the Hub, not a path)
    base = AutoModel.from_pretrained(source, dtype=torch.float32)
    config = base.config
    if config.model_type not in BACKBONES:
        raise InputError(f"shrink.base: {name} is a {config.model_type}, not a SmolLM or an uncased BERT")
    if layers > config.num_hidden_layers:
        raise InputError(f"shrink.layers: {name} has only {config.num_hidden_layers}")
    full = AutoTokenizer.from_pretrained(source).backend_tokenizer
    full.no_padding()
    full.no_truncation()
    tokenizer = vocabulary.prune(full, texts, text_tokens)

    embeddings = base.get_input_embeddings().weight
    kept = [full.token_to_id(token) for token in vocabulary.tokens_of(tokenizer)]
    words = [embeddings.data.mean(0) if index is None else embeddings.data[index] for index in kept]
    markers = {m: embeddings.data[full.encode(f" {m}", add_special_tokens=False).ids].mean(0) for m in MARKERS}
    if isinstance(base, BertModel):
        markers[START] = _frame(base, full)
    embeddings.data = torch.stack([*words, *markers.values()])

    config.update({"num_hidden_layers": layers, "vocab_size": len(embeddings), "text_tokens": len(kept)})
    config.update(SETTINGS | {"max_position_embeddings": CONTEXT_TOKENS})
    network = Network(config)
    network.model.load_state_dict(base.state_dict(), strict=False)
    *_, last_norm = (part for name, part in network.model.named_modules() if name.lower().endswith("norm"))
    last_norm.weight.data.fill_(_FINAL_GAIN)
    return Student(network, tokenizer, Manifest(markers=dict(zip(MARKERS, count(len(kept)))), moments={}))


def _frame(base: BertModel, tokenizer: Tokenizer) -> torch.Tensor:
    """BERT expects [CLS] first and [SEP] last, where one marker stands twice. The first position makes up for it."""
    first, last = base.get_input_embeddings().weight.data[tokenizer.encode("").ids]
    base.embeddings.position_embeddings.weight.data[0] += first - last
    return last
