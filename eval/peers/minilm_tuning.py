"""Fine-tuning MiniLM with a head for each question, and writing it as an int8 ONNX graph."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from tqdm import tqdm
from transformers import AutoModel, get_linear_schedule_with_warmup

from peers import heads
from victor_edge.decisions.text import Passage
from victor_edge.training.rows import Row
from victor_edge.training.student import pad

_BATCH = 32
_BATCHES_SORTED_TOGETHER = 50
_RATE, _HEAD_RATE = 1e-4, 1e-3


class Classifier(torch.nn.Module):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(base)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, heads.WIDTH)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None = None) -> torch.Tensor:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        if attention_mask is None:
            return self.head(states.mean(1))
        mask = attention_mask.unsqueeze(-1)
        return self.head((states * mask).sum(1) / mask.sum(1))


def tune(
    base: str, rows: list[Row], encode: Callable[[list[Passage]], list[int]], epochs: int, threads: int
) -> Classifier:
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    device, generator = "cuda" if torch.cuda.is_available() else "cpu", random.Random(0)
    model = Classifier(base).to(device).train()
    ids, targets = [encode(row.passages) for row in rows], _targets(rows).to(device)
    batches = [batch for _ in range(epochs) for batch in _batches(list(map(len, ids)), generator)]
    groups = [{"params": model.encoder.parameters()}, {"params": model.head.parameters(), "lr": _HEAD_RATE}]
    optimizer = torch.optim.AdamW(groups, lr=_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 16, len(batches))
    for batch in tqdm(batches, "tuning MiniLM", leave=False, mininterval=5):
        logits = model(**{name: x.to(device) for name, x in pad([ids[n] for n in batch]).items()})
        log_chances = torch.cat([logits[:, columns].log_softmax(1) for columns in heads.COLUMNS.values()], 1)
        (-(targets[batch] * log_chances).sum() / _BATCH).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.cpu().eval()


def export(model: Classifier, path: Path) -> None:
    """For one text at a time, so without a mask."""
    sample, axes = (torch.arange(1000, 1016).unsqueeze(0),), {"ids": {1: "tokens"}}
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder, "exact.onnx")
        torch.onnx.export(model, sample, exact, input_names=["ids"], dynamic_axes=axes, dynamo=False, opset_version=17)
        # A scale for each channel loses less and is as fast. The full range overflows on processors without VNNI.
        quantize_dynamic(exact, path, per_channel=True, reduce_range=True)


def _targets(rows: list[Row]) -> torch.Tensor:
    """A question that a row does not answer has only zeros, and so no loss."""
    return torch.tensor(
        [
            [
                row.targets.get(question, {}).get(label, 0.0) if moment == row.moment.name else 0.0
                for (moment, question), labels in heads.LABELS.items()
                for label in labels
            ]
            for row in rows
        ]
    )


def _batches(lengths: list[int], generator: random.Random) -> list[list[int]]:
    """One epoch. Rows of a batch are about equally long, so that little is padding, and meet others next time."""
    order, span = generator.sample(range(len(lengths)), len(lengths)), _BATCH * _BATCHES_SORTED_TOGETHER
    pools = [sorted(order[start : start + span], key=lengths.__getitem__) for start in range(0, len(order), span)]
    batches = [pool[start : start + _BATCH] for pool in pools for start in range(0, len(pool), _BATCH)]
    return generator.sample(batches, len(batches))
