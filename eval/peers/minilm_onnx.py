"""The shipped network, a tuned MiniLM-L6, as an int8 ONNX graph."""

import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from peers import heads
from victor_edge.training.gguf_file import read_gguf
from victor_edge.training.student import Student


class Classifier(torch.nn.Module):
    """For one text at a time, so without a mask, and with the labels' rows of the head alone."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        tokens = [token for moment, name in heads.LABELS for token in student.manifest.moments[moment][name].tokens]
        self.encoder, head = student.network.model, student.network.lm_head
        self.weight, self.bias = head.weight.data[tokens], head.bias.data[tokens]

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        # Calling `forward` skips the backbone's own pooling, which needs a mask.
        state = self.encoder.forward(input_ids=ids).last_hidden_state.mean(1) - self.encoder.center
        return state @ self.weight.T + self.bias


def export(model: Path, path: Path, tokenizer: Path) -> None:
    student, _ = read_gguf(model)
    student.tokenizer.save(str(tokenizer))
    sample, axes = (torch.arange(100, 116).unsqueeze(0),), {"ids": {1: "tokens"}}
    with tempfile.TemporaryDirectory() as folder:
        exact, network = Path(folder, "exact.onnx"), Classifier(student).eval()
        torch.onnx.export(
            network, sample, exact, input_names=["ids"], dynamic_axes=axes, dynamo=False, opset_version=17
        )
        # A scale for each channel loses less and is as fast. The full range overflows on processors without VNNI.
        quantize_dynamic(exact, path, per_channel=True, reduce_range=True)
