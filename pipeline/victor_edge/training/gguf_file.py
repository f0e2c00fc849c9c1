"""Writing a student as a GGUF, and reading it back."""

from pathlib import Path

import gguf
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LlamaConfig

from victor_edge.files.atomic import replacing
from victor_edge.runtime.embedded.encoding import CONTEXT_TOKENS, START
from victor_edge.runtime.embedded.manifest import Arrays, pack
from victor_edge.runtime.embedded.tiers import Tiers
from victor_edge.training import vocabulary
from victor_edge.training.student import Network, Student

_Type = gguf.GGMLQuantizationType
# GGUF's key for each of the network's dimensions.
_SHAPE = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "rope.dimension_count": "head_dim",
    "vocab_size": "vocab_size",
}


def write_gguf(path: Path, student: Student, linear: Arrays, weights: str) -> None:
    """`weights` is the layers' type. The embeddings keep at least eight bits, as in llama.cpp's own files."""
    config = student.network.config
    with replacing(path) as draft:
        writer = gguf.GGUFWriter(draft, "llama")
        writer.add_name("victor-edge")
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{weights}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        for key, attribute in _SHAPE.items():
            writer.add_uint32(f"llama.{key}", getattr(config, attribute))
        writer.add_context_length(CONTEXT_TOKENS)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
        writer.add_causal_attention(False)
        _add_vocabulary(writer, student)
        for key, text in pack(student.manifest, {**linear, **_heads(student)}).items():
            writer.add_string(key, text)

        for name, tensor in _tensors(student.network).items():
            wanted = "Q8_0" if name.startswith("token_embd") and weights == "Q4_0" else weights
            kind = _Type.F32 if tensor.ndim == 1 else _Type[wanted]
            data = _swap_rotary_layout(name, tensor.detach().cpu().numpy(), config, to_gguf=True)
            writer.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def read_gguf(path: Path) -> tuple[Student, Arrays]:
    """The student with its weights as they were rounded, and the file's arrays."""
    tiers = Tiers(path, threads=1)
    reader = gguf.GGUFReader(path)
    value = {key: field.contents() for key, field in reader.fields.items() if not key.startswith("victor_edge")}
    text_tokens = value["tokenizer.ggml.token_type"].count(gguf.TokenType.NORMAL)
    config = LlamaConfig(
        **{attribute: value[f"llama.{key}"] for key, attribute in _SHAPE.items()},
        rms_norm_eps=value["llama.attention.layer_norm_rms_epsilon"],
        rope_parameters={"rope_type": "default", "rope_theta": value["llama.rope.freq_base"]},
        max_position_embeddings=CONTEXT_TOKENS,
        tie_word_embeddings=True,
        is_causal=False,
        use_cache=False,
        text_tokens=text_tokens,
    )
    network = Network(config)
    tensors = _tensors(network)
    for stored in reader.tensors:
        data = _swap_rotary_layout(stored.name, gguf.dequantize(stored.data, stored.tensor_type), config, to_gguf=False)
        tensors[stored.name].data.copy_(torch.tensor(data))
    network.model.center = torch.tensor(center := tiers.arrays["center"])
    for moment in tiers.manifest.moments:
        tokens, head = tiers.manifest.label_tokens(moment), tiers.arrays[f"{moment}.head"]
        network.lm_head.weight.data[tokens] = torch.tensor(head)
        network.lm_head.bias.data[tokens] = torch.tensor(tiers.arrays[f"{moment}.bias"] + head @ center)
    merges = [tuple(merge.split(" ")) for merge in value["tokenizer.ggml.merges"]]
    tokenizer = vocabulary.assemble(value["tokenizer.ggml.tokens"][:text_tokens], merges)
    return Student(network, tokenizer, tiers.manifest), tiers.arrays


def _tensors(network: Network) -> dict[str, torch.nn.Parameter]:
    """By their names in a GGUF. The head is tied to the embeddings, so it is not among them."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, network.config.num_hidden_layers)
    return {str(names.get_name(f"model.{name}", (".weight",))): p for name, p in network.model.named_parameters()}


def _swap_rotary_layout(name: str, data: NDArray, config: LlamaConfig, to_gguf: bool) -> NDArray:
    """Rotary pairs are neighbours in llama.cpp, and half a head apart in transformers."""
    if not name.endswith(("attn_q.weight", "attn_k.weight")):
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


def _add_vocabulary(writer: gguf.GGUFWriter, student: Student) -> None:
    manifest, text = student.manifest, vocabulary.tokens_of(student.tokenizer)
    names = {token: name for name, token in manifest.markers.items()}
    for moment, entries in manifest.moments.items():
        for question, entry in entries.items():
            names |= {
                token: f"{moment}.{question}={label}" for token, label in zip(entry.tokens, entry.labels, strict=True)
            }
    # The prefix keeps llama.cpp from taking `<|start|>` for a chat token, which it would parse in users' text.
    special = [f"<|edge:{names.get(token, token)}|>" for token in range(len(text), student.network.config.vocab_size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(text + special)
    writer.add_token_types([gguf.TokenType.NORMAL] * len(text) + [gguf.TokenType.CONTROL] * len(special))
    writer.add_token_merges([" ".join(merge) for merge in vocabulary.merges_of(student.tokenizer)])
    writer.add_bos_token_id(manifest.markers[START])
    writer.add_eos_token_id(manifest.markers[START])
    writer.add_add_bos_token(False)
