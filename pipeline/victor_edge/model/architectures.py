"""A GGUF's BERT or Llama as ONNX nodes, which compute what llama.cpp computes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from victor_edge.model.gguf_reader import BLOCK, Tensor, unpack_q4_0
from victor_edge.model.linear import Floats
from victor_edge.model.onnx_graph import INPUT, Graph, integers

# Without VNNI, the CPU adds pairs of byte products in 16 bits, which weights of the full eight bits would overflow.
_INT8_LIMIT = 64
_Q4_0_LIMIT = 8
_INT8_ACTIVATIONS = 4  # MatMulNBits' `accuracy_level`.


class Bert:
    """Takes each tensor out of `tensors` as it is used, so that no weight stays in memory twice."""

    def __init__(self, settings: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors
        self._heads = settings["attention.head_count"]
        self._epsilon = settings["attention.layer_norm_epsilon"]
        self._tokens = tensors.pop("token_embd.weight")
        self._positions = self._floats("position_embd.weight") + self._floats("token_types.weight")[0]

    def embed(self, ids: list[int]) -> Floats:
        return self._tokens.rows(ids).dequantize() + self._positions[: len(ids)]

    def add_layers(self, graph: Graph, layers: range, is_last: bool) -> str:
        states = INPUT
        if layers.start == 0:
            states = self._norm(graph, states, "token_embd_norm")
        for layer in layers:
            block = f"blk.{layer}"
            projected = self._dense(graph, states, f"{block}.attn_q", f"{block}.attn_k", f"{block}.attn_v")
            query_key_value = graph.add_with_outputs(3, "Split", projected, axis=2, num_outputs=3)
            attended = graph.add("Attention", *query_key_value, q_num_heads=self._heads, kv_num_heads=self._heads)
            update = self._dense(graph, attended, f"{block}.attn_output")
            states = self._add_and_norm(graph, states, update, f"{block}.attn_output_norm")
            hidden = graph.add("com.microsoft.FastGelu", self._dense(graph, states, f"{block}.ffn_up"))
            update = self._dense(graph, hidden, f"{block}.ffn_down")
            states = self._add_and_norm(graph, states, update, f"{block}.layer_output_norm")
        return states

    def _dense(self, graph: Graph, states: str, *names: str) -> str:
        """Several names share one product."""
        weight = _stacked([self._tensors.pop(f"{name}.weight") for name in names])
        bias = np.concatenate([self._floats(f"{name}.bias") for name in names])
        # Int8 products are twice as fast, but less exact than a file of eight bits or more asks for.
        if weight.kind != "Q4_0":
            return graph.add("Add", _exact_product(graph, states, weight), bias)
        codes, scales = _to_int8(weight)
        return graph.add("com.microsoft.DynamicQuantizeMatMul", states, codes, scales, "", bias)

    def _add_and_norm(self, graph: Graph, states: str, update: str, name: str) -> str:
        # The fused SkipLayerNormalization takes eight times as long as these two.
        return self._norm(graph, graph.add("Add", states, update), name)

    def _norm(self, graph: Graph, states: str, name: str) -> str:
        weight, bias = self._floats(f"{name}.weight"), self._floats(f"{name}.bias")
        return graph.add("LayerNormalization", states, weight, bias, epsilon=self._epsilon)

    def _floats(self, name: str) -> Floats:
        return self._tensors.pop(name).dequantize()


class Llama:
    """Causal unless the file says otherwise. Its weights keep their blocks: its activations are too uneven for int8."""

    def __init__(self, settings: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
        self._settings, self._tensors = settings, tensors
        self._tokens = tensors.pop("token_embd.weight")

    def embed(self, ids: list[int]) -> Floats:
        return self._tokens.rows(ids).dequantize()

    def add_layers(self, graph: Graph, layers: range, is_last: bool) -> str:
        states, rotation = INPUT, self._rotation(graph)
        for layer in layers:
            block = f"blk.{layer}"
            attended = self._attend(graph, self._norm(graph, states, f"{block}.attn_norm"), block, rotation)
            states = graph.add("Add", states, self._dense(graph, attended, f"{block}.attn_output"))
            normed = self._norm(graph, states, f"{block}.ffn_norm")
            gate = graph.add("com.microsoft.QuickGelu", self._dense(graph, normed, f"{block}.ffn_gate"), alpha=1.0)
            hidden = graph.add("Mul", gate, self._dense(graph, normed, f"{block}.ffn_up"))
            states = graph.add("Add", states, self._dense(graph, hidden, f"{block}.ffn_down"))
        return self._norm(graph, states, "output_norm") if is_last else states

    def _rotation(self, graph: Graph) -> list[str]:
        """The first position, and the tables of cosines and sines."""
        width, base = self._settings["rope.dimension_count"], self._settings.get("rope.freq_base", 10_000.0)
        angles = np.outer(np.arange(self._settings["context_length"]), base ** (-np.arange(0, width, 2) / width))
        tables = [np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)]
        return [graph.constant(array) for array in (integers(0), *tables)]

    def _attend(self, graph: Graph, states: str, block: str, rotation: list[str]) -> str:
        query, key, value = (self._dense(graph, states, f"{block}.attn_{part}") for part in "qkv")
        query, key = (
            graph.add("com.microsoft.RotaryEmbedding", part, *rotation, interleaved=1) for part in (query, key)
        )
        return graph.add(
            "Attention",
            query,
            key,
            value,
            q_num_heads=self._settings["attention.head_count"],
            kv_num_heads=self._settings["attention.head_count_kv"],
            is_causal=int(self._settings.get("attention.causal", True)),
        )

    def _dense(self, graph: Graph, states: str, name: str) -> str:
        return _exact_product(graph, states, self._tensors.pop(f"{name}.weight"))

    def _norm(self, graph: Graph, states: str, name: str) -> str:
        weight = self._tensors.pop(f"{name}.weight").dequantize()
        epsilon = self._settings["attention.layer_norm_rms_epsilon"]
        return graph.add("RMSNormalization", states, weight, epsilon=epsilon)


def _exact_product(graph: Graph, states: str, weight: Tensor) -> str:
    """Keeps the weights as the file has them."""
    if weight.kind in ("F32", "F16"):
        return graph.add("MatMul", states, weight.dequantize().T)
    # MatMulNBits wants unsigned codes, and two neighbours in a byte.
    bits = 4 if weight.kind == "Q4_0" else 8
    codes: np.ndarray = weight.codes().view(np.uint8) + np.uint8(1 << bits - 1)
    if bits == 4:
        codes = codes[..., ::2] | codes[..., 1::2] << 4
    outputs, blocks = weight.data.shape
    shape = {"N": outputs, "K": blocks * BLOCK, "bits": bits, "block_size": BLOCK}
    operator = "com.microsoft.MatMulNBits"
    return graph.add(operator, states, codes, weight.scales(), accuracy_level=_INT8_ACTIVATIONS, **shape)


def _stacked(tensors: list[Tensor]) -> Tensor:
    return Tensor(tensors[0].kind, np.concatenate([tensor.data for tensor in tensors]))


def _to_int8(weight: Tensor) -> tuple[np.ndarray, Floats]:
    """Rounds Q4_0's blocks to rows with one scale each. Returns the codes, transposed, and the rows' scales."""
    block_scales = weight.scales()
    row_scales = np.abs(block_scales).max(axis=1) * np.float32(_Q4_0_LIMIT / _INT8_LIMIT)
    row_scales[row_scales == 0] = 1
    # Transposing the codes while they are still packed halves the time.
    packed = np.ascontiguousarray(weight.data["codes"].transpose(1, 2, 0))
    codes = unpack_q4_0(packed, axis=1).astype(np.float32)
    codes *= np.ascontiguousarray(block_scales.T / row_scales)[:, None]
    return np.rint(codes, out=codes).astype(np.int8).reshape(-1, len(row_scales)), row_scales
