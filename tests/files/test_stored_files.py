"""Files exactly as version 0.2.0 wrote them."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, messages_from_dict

from hosts.test_langchain import Scripted, call, recording
from victor_edge import EdgeSettings
from victor_edge.budget import BudgetSettings, Outcome, merge_outcomes, read_outcomes
from victor_edge.decision_log.records import log_examples
from victor_edge.files.config import read_yaml
from victor_edge.files.examples import merge_examples, parse_example, read_examples
from victor_edge.files.lines import read_objects
from victor_edge.hosts.langchain import EdgeMiddleware
from victor_edge.runtime.tools import ToolFilter
from victor_edge.stages.recipe import Recipe

RUNS = [Outcome(3, True, agent="coder", task="größe"), Outcome(50, None, True, task_type="complex")]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "0.2.0", tmp_path / "stored")


def test_a_decision_log_opens_whole_and_takes_more(stored, open_edge):
    with open_edge(log=stored / "log.jsonl", provider="disabled") as edge:
        edge.classify_sync("ERROR_CLASSIFICATION", "exit 1")
    examples = log_examples(stored / "log.jsonl", skipped=lambda number, why: pytest.fail(why))
    assert [(example.origin, example.output) for example in examples] == [
        ("correction", {"error_type": "permanent"}),
        ("premature_stop", {"is_complete": False}),
        ("tools_used", {"tools": ["read"]}),
        (None, {}),
        (None, {}),
    ]


def test_examples_open_whole_and_take_more(stored):
    path = stored / "examples.jsonl"
    before = path.read_bytes()
    correction, taught, unlabelled = read_examples([path])
    assert (correction.context.error_message, correction.rejected) == (
        "Zeitüberschreitung",
        {"error_type": "permanent"},
    )
    assert (taught.output, taught.probabilities["requires_tools"]["true"]) == ({"requires_tools": False}, 0.25)
    assert (unlabelled.context.steps[0].tool, unlabelled.output) == ("ls", {})
    assert merge_examples(path, [taught, parse_example({"decision_type": "TOOL_NECESSITY", "input": "ls"})]) == 4
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize("name", ["runs.csv", "runs.jsonl"])
def test_outcomes_open_whole_and_take_more_though_a_full_disk_tore_a_line(stored, name):
    assert list(read_outcomes(stored / name)) == RUNS
    assert merge_outcomes(stored / name, [("a", RUNS[0]), ("b", Outcome(1, False))]) == 1
    assert list(read_outcomes(stored / name)) == [*RUNS, Outcome(1, False)]


def test_settings_and_a_recipe_with_every_key_mean_what_they_did(stored):
    written = read_yaml(stored / "settings.yaml")
    opened = {
        "edge_model": EdgeSettings.from_yaml(stored / "settings.yaml").model_dump(mode="json", exclude_unset=True),
        "edge_budget": BudgetSettings.parse(written["edge_budget"], "edge_budget").model_dump(mode="json"),
    }
    assert holds(opened, written)
    assert holds(Recipe.read(stored / "recipe.yaml").model_dump(mode="json"), read_yaml(stored / "recipe.yaml"))


def holds(opened, written):
    """Whether every value that was written is there. An empty key stands for its default."""
    if isinstance(written, dict):
        return all(holds(opened[key], value) for key, value in written.items() if value is not None)
    return opened == written


def test_a_filter_state_sends_the_same_tools_and_takes_requests(stored, open_edge):
    saved = json.loads((stored / "filter.json").read_text())
    conversation = ToolFilter(open_edge(provider="disabled"), saved["state"])
    assert conversation.select(saved["tools"], "Book a flight") == saved["sent"]
    conversation.ask(saved["tools"], "all")
    assert conversation.select(saved["tools"]) == saved["tools"]


def test_a_langchain_conversation_goes_on_and_reaches_a_tool_that_it_hid(stored, open_edge):
    history = messages_from_dict([message for _, message in read_objects(stored / "langchain.jsonl")])
    (weather, _), (taxi, orders) = recording("get_weather"), recording("order_taxi")
    model = Scripted(script=[call("order_taxi"), "Your taxi is booked."])
    agent = create_agent(model, [weather, taxi], middleware=[EdgeMiddleware(open_edge(provider="disabled"))])
    result = agent.invoke({"messages": [*history, HumanMessage("Order a taxi")]})
    assert model.offered == [["get_weather", "order_taxi"]] * 2 and len(orders) == 1
    assert (result["edge_run"]["calls"], result["edge_run"]["nudges"]) == (1, 0)


@pytest.mark.parametrize("engine", ["onnxruntime", "llama.cpp"])
def test_a_model_answers_as_it_did(stored, open_edge, engine):
    """The model has one layer and saw 500 moments, so its answers are poor."""
    model = stored / "model.gguf"
    model.write_bytes(lzma.decompress((stored / "model.gguf.xz").read_bytes()))
    for _, line in read_objects(stored / "answers.jsonl"):
        edge = open_edge(model=model, engine=engine, effort=line["effort"], confidence_threshold=0)
        result = edge.classify_sync(line["decision_type"], line["input"])
        assert result.source == line["source"]
        assert result.output.model_dump() == pytest.approx(line["output"], abs=0.02)
