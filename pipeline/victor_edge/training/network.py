"""The model in PyTorch: a BERT, or a Llama that attends both ways, predicting label tokens from its mean state."""

from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BertModel, GenerationConfig, LlamaModel, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

BACKBONES = {"bert": partial(BertModel, add_pooling_layer=False), "llama": LlamaModel}
# Dropout is slow on a CPU, and a padding token's vector would never be trained.
SETTINGS = {
    "is_causal": False,
    "use_cache": False,
    "tie_word_embeddings": True,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "pad_token_id": None,
}


class Network(PreTrainedModel):
    """Its vocabulary is `config.text_tokens` tokens of text, then the markers and labels."""

    base_model_prefix = "model"
    _supports_sdpa = True

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.model = BACKBONES[config.model_type](config)
        self.model.register_buffer("center", torch.zeros(config.hidden_size))
        # A hook, because TRL's DPO calls the backbone directly.
        self.model.register_forward_hook(_pool, with_kwargs=True)
        self.lm_head = torch.nn.Linear(config.hidden_size, config.vocab_size)
        self.embeddings_name = next(name for name, part in self.named_modules() if part is self.get_input_embeddings())
        self._tied_weights_keys = {"lm_head.weight": f"{self.embeddings_name}.weight"}
        self.generation_config = GenerationConfig()  # TRL writes to it.
        self.post_init()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> CausalLMOutput:
        """One logit for each row and token."""
        state = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state[:, 0]
        text, special = self.lm_head.weight.tensor_split([self.config.text_tokens])
        # Looked up by name, since LoRA wraps the head and does not pass its bias on.
        bias = next(tensor for name, tensor in self.lm_head.named_parameters() if name.endswith("bias"))
        # The head is tied to the input embeddings, and predicting rationales must not drag those of rare words about.
        return CausalLMOutput(logits=torch.cat([state @ text.detach().T, state @ special.T], 1) + bias)


def _pool(backbone: torch.nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> Any:
    """Gives every position the mean state of the attended ones, as llama.cpp's mean pooling does, less the center.

    What all texts share is several times as large as what tells them apart, and would dominate the head's gradient.
    """
    states, mask = output.last_hidden_state, kwargs["attention_mask"].unsqueeze(-1)
    pooled = (states * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
    output.last_hidden_state = (pooled - backbone.center).expand_as(states)
    return output


def pad(rows: list[list[int]]) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=-1)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}
