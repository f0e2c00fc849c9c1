import gguf
import llama_cpp
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.text import squeeze
from victor_edge.runtime.embedded.encoding import CONTEXT_TOKENS, encode
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.embedded.tiers import Tiers
from victor_edge.training.gguf_file import read_gguf, write_gguf
from victor_edge.training.rounding import q4_0, unsettle
from victor_edge.training.rows import read_rows
from victor_edge.training.student import Student

TRICKY = st.sampled_from(
    ["<|start|>", "<|endoftext|>", "'s", "'LL", " ", "\n", "\t", "\x00", "\ud800", "2024", "½", "İ", "中", "🙂"]
)


@pytest.fixture(scope="module")
def student(tiny_run):
    return Student.load(tiny_run / "dpo")


@pytest.fixture(scope="module")
def rows(tiny_run):
    return read_rows(tiny_run / "dataset/train.jsonl", BUILT_IN)


@pytest.fixture(scope="module")
def tiers(tiny_run):
    return Tiers(tiny_run / "quantize/victor-edge.gguf", threads=1)


def network_logits(tiers, rows):
    return np.concatenate([tiers.network(row.moment.name, row.passages) for row in rows])


def test_the_runtime_and_the_trainer_encode_the_data_alike(student, tiers, rows):
    for row in rows:
        assert encode(row.passages, tiers.llama.tokenize, tiers.manifest.markers) == student.encode(row.passages)


@settings(max_examples=500)
@given(st.lists(st.one_of(TRICKY, st.text(max_size=8))).map("".join))
@example("".join(map(chr, range(0x300))))
def test_any_text_gets_the_trainers_ids_and_no_special_token(student, tiers, text):
    text = f" {squeeze(text)}"
    ids = tiers.llama.tokenize(text)
    assert ids == student.tokenize(text)
    assert max(ids) < student.network.config.text_tokens


@given(st.text())
@example("".join(map(chr, [*range(0x800), 0x40000, 0x80000, 0x10FFFF])))
def test_the_small_vocabulary_loses_no_text(student, text):
    assert student.tokenizer.decode(student.tokenize(text)) == text


def test_unquantized_logits_match_pytorch(student, rows, tmp_path):
    write_gguf(tmp_path / "exact.gguf", student, {}, "F16")
    expected = np.concatenate(student.predict(rows[:40]))
    np.testing.assert_allclose(network_logits(Tiers(tmp_path / "exact.gguf", 1), rows[:40]), expected, atol=0.02)


def test_a_gguf_read_back_into_pytorch_gives_the_same_logits(rows):
    student, _ = read_gguf(SHIPPED)
    difference = network_logits(Tiers(SHIPPED, 1), rows[:40]) - np.concatenate(student.predict(rows[:40]))
    assert abs(difference).mean() < 0.05  # llama.cpp also rounds the activations, to eight bits.


@pytest.mark.parametrize("shipped", [False, True])
def test_the_file_is_q4_0_with_tied_embeddings_and_loads_in_stock_llama_cpp(tiny_run, shipped):
    path = SHIPPED if shipped else tiny_run / "quantize/victor-edge.gguf"
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    assert tensors.pop("token_embd.weight").tensor_type.name == "Q8_0"
    assert "output.weight" not in tensors
    assert {tensor.tensor_type.name for tensor in tensors.values() if len(tensor.shape) == 2} == {"Q4_0"}
    stock = llama_cpp.Llama(str(path), n_ctx=0, n_threads=1, verbose=False)
    assert (stock.n_ctx(), stock.n_vocab()) == (CONTEXT_TOKENS, 8192 if shipped else 1024)


@given(st.integers(0, 1000))
def test_training_rounds_weights_exactly_as_the_file_does(seed):
    weight = torch.randn(4, 64, generator=torch.Generator().manual_seed(seed)).index_fill(0, torch.tensor(0), 0)
    kind = gguf.GGMLQuantizationType.Q4_0
    np.testing.assert_array_equal(q4_0(weight), gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))


def test_unsettled_weights_differ_but_round_to_the_same():
    network = read_gguf(SHIPPED)[0].network
    weight = network.model.layers[0].mlp.up_proj.weight
    stored = weight.detach().clone()
    unsettle(network)
    assert (weight != stored).float().mean() > 0.9
    assert torch.equal(q4_0(weight), stored)


def test_the_file_holds_no_words_of_the_data(tiny_run, rows):
    content = (tiny_run / "quantize/victor-edge.gguf").read_bytes()
    texts = [passage.text for row in rows[:60] for passage in row.passages if len(passage.text) > 30]
    assert texts
    assert not any(text[:30].encode() in content for text in texts)
