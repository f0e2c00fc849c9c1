import base64
import json

import gguf
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from gguf.scripts.gguf_new_metadata import MetadataDetails, copy_with_new_metadata
from transformers import BertConfig, BertModel

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.files import InputError
from victor_edge.files.lines import write_objects
from victor_edge.model.engine import open_engine
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.tokenizer import build_tokenizer
from victor_edge.runtime.tools.catalog_files import read_labelled
from victor_edge.runtime.tools.retriever import Retriever, unit
from victor_edge.stages.retriever import RetrieverRecipe, train_retriever
from victor_edge.stages.runner import read_stamp
from victor_edge.training.retriever.adapter import fit_adapter
from victor_edge.training.retriever.export import write_encoder

TOOLS = [
    f"{verb}_{noun}" for verb in ("open", "close", "paint", "sell") for noun in ("door", "box", "car", "shop", "jar")
]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", ":", "the", *sorted({*"_".join(TOOLS).split("_")})]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = BertModel(BertConfig(vocab_size=len(WORDS), initializer_range=0.2, **sizes)).eval()
    model.save_pretrained(folder := tmp_path_factory.mktemp("bert"))
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    return model, folder


def labelled(folder, name, tools):
    (folder / "catalog.json").write_text(json.dumps(TOOLS))
    write_objects(folder / name, ({"user_message": tool.replace("_", " the "), "tools": [tool]} for tool in tools))
    return [{"catalog": folder / "catalog.json", "requests": folder / name}]


def logs(folder, runs):
    def run(tools):
        calls = [{"id": tool, "function": {"name": tool, "arguments": "{}"}} for tool in tools]
        return {"messages": [{"role": "user", "content": "Go on"}, {"role": "assistant", "tool_calls": calls}]}

    write_objects(folder / "logs.jsonl", map(run, runs))
    return [folder / "logs.jsonl"]


@pytest.mark.parametrize("engine", ["onnxruntime", "llama.cpp"])
def test_each_engine_reads_a_text_as_pytorch_does(bert, tmp_path, engine):
    model, folder = bert
    write_encoder(folder, tmp_path / "encoder.gguf", "F16")
    file = GGUF(tmp_path / "encoder.gguf")
    ids = [WORDS.index("[CLS]"), *build_tokenizer(file.metadata).encode("Open the doors").ids, WORDS.index("[SEP]")]
    assert [WORDS[token] for token in ids] == ["[CLS]", "open", "the", "door", "##s", "[SEP]"]
    expected = model(torch.tensor([ids])).last_hidden_state[0].detach().numpy()
    np.testing.assert_allclose(open_engine(engine, file, 1).states(ids), expected, atol=0.02)


def test_the_adapter_learns_to_ignore_what_requests_add():
    generator = np.random.default_rng(0)
    tools = unit(generator.normal(size=(400, 16)))
    requests = unit(tools + generator.normal(size=(400, 16)) * (np.arange(16) < 3))

    def accuracy(adapter):
        return np.mean((requests[300:] @ adapter.T @ unit(tools[300:] @ adapter.T).T).argmax(axis=1) == np.arange(100))

    assert accuracy(fit_adapter(requests[:300], tools[:300], 25, 0.5, seed=0)) > accuracy(np.eye(16)) + 0.3


def test_the_stage_makes_a_retriever_that_the_runtime_uses_and_that_can_be_taught_more(bert, tmp_path):
    runs = [["sell_jar", "Shut"]] * 5 + [["sell_jar", "private_name"]]
    usage = {"logs": logs(tmp_path, runs), "aliases": {"close_box": ["shut"]}, "least_runs": 3}
    train, validation = labelled(tmp_path, "train.jsonl", TOOLS), labelled(tmp_path, "validation.jsonl", TOOLS[:5])
    recipe = RetrieverRecipe(base=str(bert[1]), train=train, validation=validation, usage=usage, threads=1)
    path = train_retriever(recipe, tmp_path / "first")
    assert read_stamp(path.parent)["summary"]["pairs"] == 15
    assert b"private_name" not in path.read_bytes()
    written = path.stat().st_mtime_ns
    assert train_retriever(recipe, tmp_path / "first").stat().st_mtime_ns == written

    with EdgeModelProvider(EdgeSettings(retriever=path, timeout_ms=60_000, threads=1)) as edge:
        result = edge.classify_sync("TOOL_SELECTION", {"user_message": "", "available_tools": TOOLS})
    assert (result.source, result.unsure, result.output.tools[:2]) == ("model", False, ["sell_jar", "close_box"])

    usage = {"logs": logs(tmp_path, [["fly"]]), "toolsets": {"pilots": ["*"]}, "least_runs": 1}
    further = train_retriever(RetrieverRecipe(base=str(path), usage=usage, threads=1), tmp_path / "second")
    first, second = Retriever(path, 1).learned, Retriever(further, 1).learned
    assert (second.adapter, second.calibration) == (first.adapter, first.calibration)
    assert second.toolsets.keys() == {"mine", "pilots"}


def test_tuning_teaches_an_int4_encoder_what_words_alone_do_not_say(bert, tmp_path):
    needs = {"paint": "door", "sell": "jar", "open": "car", "close": "shop", "the": "box"}
    (tmp_path / "catalog.json").write_text(json.dumps(list(needs.values())))
    write_objects(tmp_path / "train.jsonl", ({"user_message": word, "tools": [tool]} for word, tool in needs.items()))
    train = [{"catalog": tmp_path / "catalog.json", "requests": tmp_path / "train.jsonl"}]

    def best_tools(epochs):
        tune = {"epochs": epochs, "learning_rate": 0.01, "anchor": 0.1}
        recipe = RetrieverRecipe(base=str(bert[1]), quantization="Q4_0", train=train, tune=tune, steps=0, threads=1)
        with EdgeModelProvider(EdgeSettings(retriever=train_retriever(recipe, tmp_path / "out"), threads=1)) as edge:
            return {word: edge.search_tools(word, needs.values(), 1)[0] for word in needs}

    assert best_tools(0) != best_tools(40) == needs


def test_a_gguf_cannot_be_tuned(tmp_path):
    recipe = RetrieverRecipe(train=labelled(tmp_path, "train.jsonl", TOOLS), tune={"epochs": 1})
    with pytest.raises(InputError, match="a sentence encoder as `base`"):
        train_retriever(recipe, tmp_path / "out")


def test_the_shipped_recipe_needs_only_this_repository_and_holds_its_validation_tools_out(root):
    recipe = RetrieverRecipe.read(root / "configs/retriever.yaml")
    assert not recipe.usage.logs

    def needed(entries):
        assert all(entry.catalog.parts[0] == entry.requests.parts[0] == "data" for entry in entries)
        read = [read_labelled(root / entry.catalog, root / entry.requests) for entry in entries]
        return {name for labelled in read for request in labelled.requests for name in request.tools}

    assert needed(recipe.train).isdisjoint(needed(recipe.validation))


def test_a_retriever_of_0_2_0_opens(bert, tmp_path, open_edge):
    stored = {
        "format_version": 1,
        "adapter": base64.urlsafe_b64encode(np.eye(32, dtype=np.float16).tobytes()).decode(),
        "calibration": {"temperature": 0.06, "vague": 0.6, "clause": 0.2},
        "toolsets": {"mine": {"runs": [[["fly"], 3]], "aliases": {}}},
    }
    write_encoder(bert[1], tmp_path / "encoder.gguf", "Q8_0")
    metadata = {"victor_edge.retriever": MetadataDetails(gguf.GGUFValueType.STRING, json.dumps(stored))}
    writer = gguf.GGUFWriter(tmp_path / "old.gguf", "bert")
    copy_with_new_metadata(gguf.GGUFReader(tmp_path / "encoder.gguf"), writer, metadata, [])

    context = {"user_message": "paint the car", "available_tools": TOOLS}
    result = open_edge(retriever=tmp_path / "old.gguf").classify_sync("TOOL_SELECTION", context)
    assert result.source == "model" and "paint_car" in result.output.tools


def test_a_request_for_an_unknown_tool_is_refused_with_its_line(bert, tmp_path):
    recipe = RetrieverRecipe(base=str(bert[1]), train=labelled(tmp_path, "train.jsonl", ["open_door", "open_dor"]))
    with pytest.raises(InputError, match=r"train\.jsonl:2: unknown tool 'open_dor'; did you mean 'open_door'"):
        train_retriever(recipe, tmp_path / "out")


def test_the_command_never_replaces_a_folder_of_other_files(tmp_path):
    (recipe := tmp_path / "recipe.yaml").write_text("base: shipped")
    result = CliRunner().invoke(main, ["retriever", str(recipe), "--out", str(tmp_path)])
    assert result.exit_code == 1 and "would replace it" in result.output and recipe.exists()
