"""Writing a student as a GGUF."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedConfig, PreTrainedModel

from victor_edge.files.atomic import replacing
from victor_edge.model.encoding import START
from victor_edge.model.manifest import Arrays, head_keys, pack
from victor_edge.training.student import Student

# GGUF's key for each setting of a network.
_SHARED_KEYS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "vocab_size": "vocab_size",
}
_KEYS = {
    "bert": _SHARED_KEYS | {"attention.layer_norm_epsilon": "layer_norm_eps"},
    "llama": _SHARED_KEYS
    | {
        "attention.head_count_kv": "num_key_value_heads",
        "attention.layer_norm_rms_epsilon": "rms_norm_eps",
        "rope.dimension_count": "head_dim",
        "rope.freq_base": "rope_theta",
    },
}
# llama.cpp adds these tables to its input without dequantizing them.
_UNROUNDED = ("position_embd", "token_types")


def write_gguf(path: Path, student: Student, linear: Arrays, weights: str) -> None:
    """`weights` is the type of the layers and the embeddings."""
    manifest = student.manifest
    # The prefix keeps llama.cpp from taking `<|start|>` for a chat token, which it would parse in users' text.
    control = range(len(student.vocabulary.tokens), student.network.config.vocab_size)
    names = {token: name for name, token in manifest.markers.items()}
    spelt = {token: f"<|edge:{names.get(token, token)}|>" for token in control}
    with writing(path, student.network.backbone, student.vocabulary.metadata(spelt), weights) as file:
        file.add_name("victor-edge")
        file.add_causal_attention(manifest.pooling == "last")
        file.add_bos_token_id(manifest.markers[START])
        file.add_eos_token_id(manifest.markers[START])
        for key, text in pack(manifest, {**linear, **_heads(student)}).items():
            file.add_string(key, text)


@contextmanager
def writing(
    path: Path, backbone: PreTrainedModel, tokenizer: Mapping[str, Any], weights: str
) -> Iterator[gguf.GGUFWriter]:
    """Writes a BERT or a Llama, with its tokenizer's keys and the metadata that the block adds."""
    config = backbone.config
    with replacing(path) as draft, closing(gguf.GGUFWriter(draft, config.model_type)) as file:
        file.add_file_type(gguf.LlamaFileType[f"MOSTLY_{weights}"])
        file.add_quantization_version(gguf.GGML_QUANT_VERSION)
        settings = config.to_dict() | getattr(config, "rope_parameters", {})
        for key, name in _KEYS[config.model_type].items():
            add = file.add_float32 if "eps" in name or "theta" in name else file.add_uint32
            add(f"{config.model_type}.{key}", settings[name])
        if config.model_type == "bert":
            file.add_token_type_count(config.type_vocab_size)
        adders: dict[type, Callable] = {bool: file.add_bool, int: file.add_uint32, str: file.add_string}
        for key, value in tokenizer.items():
            adders.get(type(value), file.add_array)(key, value)
        for name, tensor in _tensors(backbone).items():
            kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 or name.startswith(_UNROUNDED) else weights]
            data = _swap_rotary_layout(name, tensor.detach().cpu().numpy(), config)
            file.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
        yield file
        file.write_header_to_file()
        file.write_kv_data_to_file()
        file.write_tensors_to_file()


def _tensors(backbone: PreTrainedModel) -> dict[str, torch.nn.Parameter]:
    """The backbone's parameters, by their names in a GGUF."""
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[backbone.config.model_type.upper()], backbone.config.num_hidden_layers
    )
    return {str(names.get_name(name, (".weight", ".bias"))): tensor for name, tensor in backbone.named_parameters()}


def _swap_rotary_layout(name: str, data: NDArray, config: PreTrainedConfig) -> NDArray:
    """Rotary pairs are neighbours in llama.cpp, and half a head apart in transformers."""
    if config.model_type != "llama" or not name.endswith(("attn_q.weight", "attn_k.weight")):
        return data
    half = config.head_dim // 2
    return data.reshape(-1, 2, half, data.shape[1]).swapaxes(1, 2).reshape(data.shape)


def _heads(student: Student) -> dict[str, NDArray[np.float32]]:
    """Each head's rows by moment, so that the runtime computes no other logits."""
    arrays: dict[str, NDArray[np.float32]] = {}
    for head, layer in zip(student.network.heads, [*student.manifest.exits, None], strict=True):
        weight, bias = (tensor.cpu().numpy() for tensor in head.folded())
        for moment in student.manifest.moments:
            rows = student.manifest.label_tokens(moment)
            arrays |= zip(head_keys(moment, layer), (weight[rows], bias[rows]), strict=True)
    return arrays
