"""A BERT sentence encoder as a GGUF that llama.cpp runs."""

from pathlib import Path

import gguf
import torch
from gguf.scripts.gguf_new_metadata import MetadataDetails, copy_with_new_metadata
from transformers import AutoConfig, BertModel

from victor_edge.files import InputError
from victor_edge.runtime.tools.retriever import LEARNED_KEY, Learned
from victor_edge.training.gguf_file import writing
from victor_edge.training.vocabulary import Vocabulary

BASE_FILES = ["config.json", "model.safetensors", "vocab.txt"]

_SPECIAL = {"[PAD]": "pad", "[CLS]": "bos", "[SEP]": "sep", "[MASK]": "mask"}


def read_base(base: Path) -> BertModel:
    """The uncased BERT in a folder."""
    kind = AutoConfig.from_pretrained(base).model_type
    if kind != "bert":
        raise InputError(f"{base}: the retriever's base must be a BERT, not {kind!r}")
    return BertModel.from_pretrained(base, add_pooling_layer=False, dtype=torch.float32, attn_implementation="eager")


def write_encoder(base: Path, path: Path, quantization: str, tuned: BertModel | None = None) -> None:
    """Converts the BERT in the folder `base`, or a `tuned` one with the same vocabulary."""
    encoder = tuned or read_base(base)
    tokens = (base / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    special = {tokens.index(token): token for token in _SPECIAL}
    with writing(path, encoder, Vocabulary.of_word_pieces(tokens).metadata(special), quantization) as file:
        file.add_causal_attention(False)
        file.add_pooling_type(gguf.PoolingType.MEAN)
        for index, token in special.items():
            getattr(file, f"add_{_SPECIAL[token]}_token_id")(index)


def write_retriever(encoder: Path, path: Path, learned: Learned) -> None:
    """Copies an encoder, or another retriever, with what was learned in its metadata."""
    metadata = {LEARNED_KEY: MetadataDetails(gguf.GGUFValueType.STRING, learned.model_dump_json())}
    copy_with_new_metadata(gguf.GGUFReader(encoder), gguf.GGUFWriter(path, "bert"), metadata, [])
