import string

import gguf
import llama_cpp
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers.decoders import ByteLevel
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from victor_edge.decisions.text import squeeze
from victor_edge.model.encoding import CONTEXT_TOKENS, START, encode
from victor_edge.model.manifest import Manifest
from victor_edge.model.tiers import Tiers
from victor_edge.training import hardware
from victor_edge.training.gguf_file import write_gguf
from victor_edge.training.network import pad
from victor_edge.training.prune import prune
from victor_edge.training.qat import q4_0
from victor_edge.training.rows import read_rows
from victor_edge.training.student import Student

TRICKY = st.sampled_from(
    [
        "<|edge:start|>",
        "<|endoftext|>",
        "[SEP]",
        "'s",
        "'LL",
        " ",
        "\n",
        "\t",
        "\x00",
        "\ud800",
        "2024",
        "½",
        "İ",
        "中",
        "🙂",
    ]
)


MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SHRINK = {
    "llama": "{base: HuggingFaceTB/SmolLM2-135M}",
    "multilingual": f"{{base: {MULTILINGUAL}, layers: 2, exits: [1]}}",
}


@pytest.fixture(scope="module", params=["bert", *SHRINK])
def run(request, tiny_run, edge_command, root, tmp_path_factory):
    if request.param == "bert":
        return tiny_run
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "recipe.yaml").write_text(
        f"extends: {root / 'configs/tiny.yaml'}\nshrink: {SHRINK[request.param]}\nsft: {{epochs: 0.3}}"
    )
    edge_command("quantize", "--config", folder / "recipe.yaml", "--out", folder)
    return folder


@pytest.fixture(scope="module")
def student(run):
    return Student.load(run / "dpo")


@pytest.fixture(scope="module")
def rows(tiny_run):
    return read_rows(tiny_run / "dataset/train.jsonl", Manifest.read(tiny_run / "shrink"))


@pytest.fixture(scope="module")
def tiers(run):
    return Tiers(run / "quantize/victor-edge.gguf", threads=1)


def network_logits(tiers, rows):
    return np.concatenate([tiers.network(row.moment.name, row.passages) for row in rows])


def test_the_runtime_and_the_trainer_encode_the_data_alike(student, tiers, rows):
    for row in rows:
        assert encode(row.passages, tiers.tokenize, tiers.manifest.markers) == student.encode(row.passages)


@settings(max_examples=500)
@given(st.lists(st.one_of(TRICKY, st.text(max_size=8))).map("".join))
@example("".join(map(chr, range(0x300))))
def test_any_text_gets_the_trainers_ids_and_no_special_token(student, tiers, text):
    text = f" {squeeze(text)}"
    ids = tiers.tokenize(text)
    assert ids == student.tokenize(text)
    assert max(ids, default=0) < len(student.vocabulary.tokens)


@given(st.text(string.ascii_lowercase + string.digits + string.punctuation, max_size=90))
def test_the_small_vocabulary_spells_any_ascii_word(student, word):
    assert "".join(student.tokenizer.id_to_token(token) for token in student.tokenize(word)).replace(
        "#", ""
    ).removeprefix("▁") == word.replace("#", "")


@pytest.mark.parametrize("run", ["llama"], indirect=True)
@given(st.text())
@example("".join(map(chr, [*range(0x800), 0x40000, 0x80000, 0x10FFFF])))
def test_smollms_small_vocabulary_loses_no_text(student, text):
    assert ByteLevel().decode([student.tokenizer.id_to_token(token) for token in student.tokenize(text)]) == text


def test_minilm_cut_to_all_its_layers_reads_a_text_as_before():
    name, text = "sentence-transformers/all-MiniLM-L6-v2", "the build fails on windows"
    student = prune(name, None, layers=6, vocabulary_size=512, texts=[text] * 2)
    frame = [student.manifest.markers[START]]
    ours = student.network.backbone(**pad([frame + student.tokenize(text) + frame]), output_hidden_states=True)
    given = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
    theirs = AutoModel.from_pretrained(name)(**given, output_hidden_states=True)
    torch.testing.assert_close(ours.hidden_states[-2], theirs.hidden_states[-2], atol=1e-3, rtol=0)


@pytest.mark.parametrize("engine", ["onnxruntime", "llama.cpp"])
def test_unquantized_logits_match_pytorch(student, rows, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "precision", lambda: torch.float32)
    write_gguf(tmp_path / "exact.gguf", student, {}, "F16")
    expected = np.concatenate(student.predict(rows[:40]))
    found = network_logits(Tiers(tmp_path / "exact.gguf", 1, engine), rows[:40])
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_the_file_is_q4_0_with_tied_embeddings_and_loads_in_stock_llama_cpp(run):
    for path, vocabulary in {run / "quantize/victor-edge.gguf": 1024}.items():
        kinds = {t.name: t.tensor_type.name for t in gguf.GGUFReader(path).tensors if len(t.shape) == 2}
        assert kinds["token_embd.weight"] == "Q4_0"
        assert "output.weight" not in kinds
        assert {kind for name, kind in kinds.items() if name.startswith("blk.")} == {"Q4_0"}
        stock = llama_cpp.Llama(str(path), n_ctx=0, n_threads=1, verbose=False)
        assert (stock.n_ctx(), stock.n_vocab()) == (CONTEXT_TOKENS, vocabulary)


@given(st.integers(0, 1000))
def test_training_rounds_weights_exactly_as_the_file_does(seed):
    weight = torch.randn(4, 64, generator=torch.Generator().manual_seed(seed)).index_fill(0, torch.tensor(0), 0)
    kind = gguf.GGMLQuantizationType.Q4_0
    np.testing.assert_array_equal(q4_0(weight), gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))


def test_the_file_holds_no_words_of_the_data(tiny_run, rows):
    content = (tiny_run / "quantize/victor-edge.gguf").read_bytes()
    texts = [passage.text for row in rows[:60] for passage in row.passages if len(passage.text) > 30]
    assert texts
    assert not any(text[:30].encode() in content for text in texts)


def test_the_vocabulary_does_not_rank_the_owners_words():
    def tokens(texts):
        return prune(MULTILINGUAL, None, layers=1, vocabulary_size=1024, texts=texts).vocabulary.tokens

    assert tokens(["merger"] * 9 + ["lawsuit"] * 2) == tokens(["merger"] * 2 + ["lawsuit"] * 9)


def test_a_stages_folder_loads_with_transformers(run, student):
    model, loading = AutoModel.from_pretrained(run / "dpo", output_loading_info=True)
    assert all("pooler" in name for name in loading["missing_keys"])
    ids = AutoTokenizer.from_pretrained(run / "dpo")(" the build fails", return_tensors="pt").input_ids
    assert ids[0].tolist() == student.tokenize(" the build fails")
    ours = student.network.backbone(ids).last_hidden_state
    torch.testing.assert_close(model(ids).last_hidden_state, ours, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("run", ["llama"], indirect=True)
def test_smollm_stays_a_causal_decoder_whose_answer_cannot_see_the_reasoning(run, student, rows):
    assert not AutoModelForCausalLM.from_pretrained(run / "dpo", output_loading_info=True)[1]["missing_keys"]
    context = student.encode(rows[0].passages)
    inputs = pad([context + student.tokenize(" because the answer is transient")])
    mask = (torch.arange(inputs["input_ids"].shape[1]) < len(context)).long().unsqueeze(0)
    alone = student.network.read(**pad([context])).logits
    torch.testing.assert_close(student.network.read(**inputs, context_mask=mask).logits, alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize("run", ["multilingual"], indirect=True)
def test_an_early_exit_gives_pytorchs_logits(student, rows, tmp_path):
    write_gguf(tmp_path / "exact.gguf", student, {}, "F16")
    row = rows[0]
    layer, logits = next(Tiers(tmp_path / "exact.gguf", 1).network_logits(row.moment.name, row.passages))
    expected = student.network.read(**pad([student.encode(row.passages)])).logits[0, 0].detach()
    assert layer == 1
    np.testing.assert_allclose(logits, expected[student.manifest.label_tokens(row.moment.name)], atol=0.02)
