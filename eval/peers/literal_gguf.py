"""An uncut SmolLM as a GGUF, with every matrix at Q4_0."""

from pathlib import Path

import gguf
import torch
from transformers import AutoTokenizer, LlamaForCausalLM

from victor_edge.files.atomic import replacing
from victor_edge.training import vocabulary
from victor_edge.training.gguf_file import _SHAPE, _swap_rotary_layout, _tensors


def convert(base: str, path: Path) -> None:
    network, tokenizer = (
        LlamaForCausalLM.from_pretrained(base, dtype=torch.float32),
        AutoTokenizer.from_pretrained(base),
    )
    config, tokens = network.config, vocabulary.tokens_of(tokenizer.backend_tokenizer)
    special = tokenizer.added_tokens_decoder
    with replacing(path) as draft:
        writer = gguf.GGUFWriter(draft, "llama")
        for key, attribute in _SHAPE.items():
            writer.add_uint32(f"llama.{key}", getattr(config, attribute))
        writer.add_context_length(config.max_position_embeddings)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(tokens)
        writer.add_token_types([gguf.TokenType["CONTROL" if n in special else "NORMAL"] for n in range(len(tokens))])
        writer.add_token_merges([" ".join(merge) for merge in vocabulary.merges_of(tokenizer.backend_tokenizer)])
        writer.add_bos_token_id(tokenizer.bos_token_id)
        writer.add_eos_token_id(tokenizer.eos_token_id)

        for name, tensor in _tensors(network).items():
            kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 else "Q4_0"]
            data = _swap_rotary_layout(name, tensor.detach().numpy(), config, to_gguf=True)
            writer.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
