"""An uncut SmolLM as a GGUF, with every matrix at Q4_0."""

from pathlib import Path

import torch
from transformers import AutoTokenizer, LlamaModel

from victor_edge.training.gguf_file import writing


def convert(base: str, path: Path) -> None:
    network = LlamaModel.from_pretrained(base, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(base)
    special = {token: str(text) for token, text in tokenizer.added_tokens_decoder.items()}
    with writing(path, network, tokenizer.backend_tokenizer, special, "Q4_0", "Q4_0") as file:
        file.add_bos_token_id(tokenizer.bos_token_id)
        file.add_eos_token_id(tokenizer.eos_token_id)
