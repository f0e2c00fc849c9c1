"""Writing a student as a GGUF, and reading it back."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import gguf
import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel

from victor_edge.files.atomic import replacing
from victor_edge.model.encoding import START
from victor_edge.model.manifest import Arrays, pack
from victor_edge.model.tiers import Tiers
from victor_edge.training import vocabulary
from victor_edge.training.network import SETTINGS, Network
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
    """`weights` is the layers' type. The embeddings keep at least eight bits, as in llama.cpp's own files."""
    embeddings = "Q8_0" if weights == "Q4_0" else weights
    with writing(path, student.network.model, student.tokenizer, _special_tokens(student), weights, embeddings) as file:
        file.add_name("victor-edge")
        file.add_causal_attention(False)
        file.add_bos_token_id(student.manifest.markers[START])
        file.add_eos_token_id(student.manifest.markers[START])
        for key, text in pack(student.manifest, {**linear, **_heads(student)}).items():
            file.add_string(key, text)


@contextmanager
def writing(
    path: Path, backbone: PreTrainedModel, tokenizer: Tokenizer, special: dict[int, str], weights: str, embeddings: str
) -> Iterator[gguf.GGUFWriter]:
    """Writes a BERT or a Llama, with the metadata that the block adds."""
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
        vocabulary.write(file, tokenizer, special)
        for name, tensor in _tensors(backbone).items():
            matrix = embeddings if name.startswith("token_embd") else weights
            kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 or name.startswith(_UNROUNDED) else matrix]
            data = _swap_rotary_layout(name, tensor.detach().cpu().numpy(), config, to_gguf=True)
            file.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
        yield file
        file.write_header_to_file()
        file.write_kv_data_to_file()
        file.write_tensors_to_file()


def read_gguf(path: Path) -> tuple[Student, Arrays]:
    """The student with its weights as they were rounded, and the file's arrays."""
    tiers = Tiers(path, threads=1)
    reader = gguf.GGUFReader(path)
    value = {key: field.contents() for key, field in reader.fields.items() if not key.startswith("victor_edge")}
    kind, tokenizer = value["general.architecture"], vocabulary.read(value)
    settings = {name: value[f"{kind}.{key}"] for key, name in _KEYS[kind].items()}
    config = AutoConfig.for_model(kind, **settings, **SETTINGS, text_tokens=tokenizer.get_vocab_size())
    network = Network(config)
    tensors = _tensors(network.model)
    for stored in reader.tensors:
        data = _swap_rotary_layout(stored.name, gguf.dequantize(stored.data, stored.tensor_type), config, to_gguf=False)
        tensors[stored.name].data.copy_(torch.tensor(data))
    network.model.center = torch.tensor(center := tiers.arrays["center"])
    for moment in tiers.manifest.moments:
        tokens, head = tiers.manifest.label_tokens(moment), tiers.arrays[f"{moment}.head"]
        network.lm_head.weight.data[tokens] = torch.tensor(head)
        network.lm_head.bias.data[tokens] = torch.tensor(tiers.arrays[f"{moment}.bias"] + head @ center)
    return Student(network, tokenizer, tiers.manifest), tiers.arrays


def _tensors(backbone: PreTrainedModel) -> dict[str, torch.nn.Parameter]:
    """By their names in a GGUF. The head is tied to the embeddings, so it is not among them."""
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[backbone.config.model_type.upper()], backbone.config.num_hidden_layers
    )
    return {str(names.get_name(name, (".weight", ".bias"))): tensor for name, tensor in backbone.named_parameters()}


def _swap_rotary_layout(name: str, data: NDArray, config: PreTrainedConfig, to_gguf: bool) -> NDArray:
    """Rotary pairs are neighbours in llama.cpp, and half a head apart in transformers."""
    if config.model_type != "llama" or not name.endswith(("attn_q.weight", "attn_k.weight")):
        return data
    half = config.head_dim // 2
    return data.reshape(-1, *((2, half) if to_gguf else (half, 2)), data.shape[1]).swapaxes(1, 2).reshape(data.shape)


def _heads(student: Student) -> dict[str, NDArray[np.float32]]:
    """The label tokens' rows, so that the runtime computes no other logits."""
    head, center = student.network.lm_head, student.network.model.center
    whole = {"head": head.weight, "bias": head.bias - head.weight @ center}
    return {"center": center.cpu().numpy()} | {
        f"{moment}.{name}": tensor.detach().cpu().numpy()[student.manifest.label_tokens(moment)]
        for moment in student.manifest.moments
        for name, tensor in whole.items()
    }


def _special_tokens(student: Student) -> dict[int, str]:
    manifest, config = student.manifest, student.network.config
    names = {token: name for name, token in manifest.markers.items()}
    for moment, entries in manifest.moments.items():
        for question, entry in entries.items():
            names |= {
                token: f"{moment}.{question}={label}" for token, label in zip(entry.tokens, entry.labels, strict=True)
            }
    # The prefix keeps llama.cpp from taking `<|start|>` for a chat token, which it would parse in users' text.
    return {token: f"<|edge:{names.get(token, token)}|>" for token in range(config.text_tokens, config.vocab_size)}
