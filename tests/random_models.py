"""Small GGUFs with random weights, written by the `gguf` package."""

from contextlib import closing

import gguf
import numpy as np

WIDTH, HIDDEN, HEADS, SHARED_HEADS, LAYERS = 64, 96, 4, 2, 3
TOKENS = ["[UNK]", *(mark + chr(code) for mark in ("▁", "") for code in range(33, 127))]

_SHARED_WIDTH = WIDTH // HEADS * SHARED_HEADS
_MATRICES = {
    "bert": dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (WIDTH, WIDTH)),
    "llama": dict.fromkeys(["attn_q", "attn_output"], (WIDTH, WIDTH))
    | dict.fromkeys(["attn_k", "attn_v"], (_SHARED_WIDTH, WIDTH))
    | {"ffn_gate": (HIDDEN, WIDTH)},
}
_NORMS = {"bert": ["attn_output_norm", "layer_output_norm"], "llama": ["attn_norm", "ffn_norm"]}


def write_model(path, architecture="bert", weights="Q4_0", causal=False, layers=LAYERS, strings=None):
    """A model with fewer layers has the same first ones."""
    with closing(gguf.GGUFWriter(path, architecture)) as file:
        file.add_block_count(layers)
        file.add_context_length(512)
        file.add_embedding_length(WIDTH)
        file.add_feed_forward_length(HIDDEN)
        file.add_head_count(HEADS)
        file.add_causal_attention(causal)
        if architecture == "bert":
            file.add_layer_norm_eps(1e-12)
            file.add_token_type_count(2)
        else:
            file.add_head_count_kv(SHARED_HEADS)
            file.add_layer_norm_rms_eps(1e-5)
            file.add_rope_dimension_count(WIDTH // HEADS)
            file.add_rope_freq_base(1000.0)
        file.add_tokenizer_model("bert")
        file.add_token_list(TOKENS)
        file.add_token_types([gguf.TokenType.NORMAL] * len(TOKENS))
        file.add_unk_token_id(0)
        for key, text in (strings or {}).items():
            file.add_string(key, text)
        generator = np.random.default_rng(0)
        for name, shape in _shapes(architecture, layers):
            data = generator.normal(1 if name.endswith("norm.weight") else 0, 0.15, shape).astype(np.float32)
            rounded = len(shape) == 2 and not name.startswith(("position", "token_types"))
            kind = gguf.GGMLQuantizationType[weights if rounded else "F32"]
            file.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
        finish(file)
    return path


def finish(file):
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()


def _shapes(architecture, layers):
    yield "token_embd.weight", (len(TOKENS), WIDTH)
    parts = {"output_norm": (WIDTH,)}
    if architecture == "bert":
        yield from [("position_embd.weight", (512, WIDTH)), ("token_types.weight", (2, WIDTH))]
        parts = {"token_embd_norm": (WIDTH,)}
    block = _MATRICES[architecture] | {"ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
    block |= dict.fromkeys(_NORMS[architecture], (WIDTH,))
    parts |= {f"blk.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    for name, shape in parts.items():
        yield f"{name}.weight", shape
        if architecture == "bert":
            yield f"{name}.bias", shape[:1]
