"""A BERT sentence encoder as a GGUF that llama.cpp runs."""

import json
from pathlib import Path

import gguf
import numpy as np
from gguf.scripts.gguf_new_metadata import MetadataDetails, copy_with_new_metadata
from safetensors.numpy import load_file

from victor_edge.files import InputError
from victor_edge.runtime.tools.retriever import LEARNED_KEY, Learned

BASE_FILES = ["config.json", "model.safetensors", "vocab.txt"]

_SPECIAL = {"[PAD]": "pad", "[UNK]": "unk", "[CLS]": "bos", "[SEP]": "sep", "[MASK]": "mask"}


def write_encoder(base: Path, path: Path, quantization: str) -> None:
    """Converts the uncased BERT in the folder `base`. Its embeddings keep eight bits, whatever its layers do."""
    config = json.loads((base / "config.json").read_bytes())
    if config.get("model_type") != "bert":
        raise InputError(f"{base}: the retriever's base must be a BERT, not {config.get('model_type')!r}")
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    _add_vocabulary(writer, (base / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n"))
    writer.add_token_type_count(config["type_vocab_size"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for source, tensor in load_file(base / "model.safetensors").items():
        if "pooler" in source or not (name := names.get_name(source.removeprefix("bert."), (".weight", ".bias"))):
            continue
        weights = tensor.astype(np.float32)
        # llama.cpp adds the position and type tables without dequantizing them.
        if weights.ndim == 2 and not name.startswith(("position_embd", "token_types")):
            kind = gguf.GGMLQuantizationType["Q8_0" if name.startswith("token_embd") else quantization]
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_retriever(encoder: Path, path: Path, learned: Learned) -> None:
    """Copies an encoder, or another retriever, with what was learned in its metadata."""
    metadata = {LEARNED_KEY: MetadataDetails(gguf.GGUFValueType.STRING, learned.model_dump_json())}
    copy_with_new_metadata(gguf.GGUFReader(encoder), gguf.GGUFWriter(path, "bert"), metadata, [])


def _add_vocabulary(writer: gguf.GGUFWriter, tokens: list[str]) -> None:
    # llama.cpp marks the start of a word, where WordPiece marks its continuation.
    spelt = [t if t in _SPECIAL else t[2:] if t.startswith("##") else f"▁{t}" for t in tokens]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(spelt)
    writer.add_token_types([gguf.TokenType.CONTROL if t in _SPECIAL else gguf.TokenType.NORMAL for t in tokens])
    for token, role in _SPECIAL.items():
        getattr(writer, f"add_{role}_token_id")(tokens.index(token))
