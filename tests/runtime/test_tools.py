import json
import os
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.decisions.catalog import name_of
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.tools import ASK_TOOL, ToolFilter, count_tokens, index_tools, run_saving
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, Retriever
from victor_edge.runtime.tools.store import EmbeddingStore, Stored

ASSISTANT = {
    "get_weather": "Current conditions and the forecast for a city",
    "send_email": "Send an e-mail to a recipient",
    "book_flight": "Reserve a seat on a flight",
    "convert_currency": "Convert an amount between currencies",
    "play_music": "Play a song, album or playlist",
    "create_event": "Add an event to the calendar",
    "translate_text": "Translate text into another language",
    "find_recipe": "Look up a recipe by dish or ingredient",
    "stock_quote": "The latest price of a share",
    "set_thermostat": "Change the heating in a room",
    "track_parcel": "Where a shipment is now",
    "order_taxi": "Call a cab to an address",
    "lookup_word": "The dictionary's definition of a word",
    "start_timer": "Count down for some minutes",
    "log_workout": "Record an exercise session",
    "pay_invoice": "Pay a bill from the bank account",
}
CODING = dict.fromkeys(["Bash", "read_file", "edit_file", "write_file", "grep", "glob", "web_search"], "")
PETS = {
    f"{verb}_{pet}": ""
    for verb in ("feed", "wash", "weigh", "adopt")
    for pet in ("cat", "dog", "pig", "hen", "cow", "ox")
}
VAGUE = "Something is off, please sort it out"
WEATHER = "What is the weather forecast for Oslo?"
SCHEMA = {"type": "object", "properties": {"query": {"type": "string", "description": "What to act on."}}}
DIALECTS = {
    "chat": lambda tool: {"type": "function", "function": tool | {"parameters": SCHEMA}},
    "responses": lambda tool: {"type": "function", **tool, "parameters": SCHEMA},
    "anthropic": lambda tool: tool | {"input_schema": SCHEMA},
    "mcp": lambda tool: tool | {"inputSchema": SCHEMA},
    "names": lambda tool: tool["name"],
}


def catalog(tools=ASSISTANT, dialect="chat"):
    return [DIALECTS[dialect]({"name": name, "description": text}) for name, text in tools.items()]


def choose(edge, message, tools=None, timeout_ms=None, **context):
    context |= {"user_message": message, "available_tools": catalog() if tools is None else tools}
    return edge.classify_sync("TOOL_SELECTION", context, timeout_ms)


def names(tools):
    return [name_of(tool) for tool in tools]


@pytest.fixture(scope="module")
def edge():
    with EdgeModelProvider(EdgeSettings(timeout_ms=60_000, cache_ttl=0, threads=1)) as edge:
        yield edge


def test_the_default_models_fit_in_50_mb():
    assert SHIPPED.stat().st_size + SHIPPED_RETRIEVER.stat().st_size < 50e6


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tools_are_ranked_by_meaning_in_every_dialect(edge, dialect):
    result = choose(edge, "Will it rain tomorrow?", catalog(dialect=dialect))
    assert (result.source, result.output.tools[0], len(result.output.tools)) == ("model", "get_weather", 6)


@pytest.mark.parametrize(
    "filler", ["", "It has been a really long and rather tiring week for everyone around here. " * 3]
)
def test_each_clause_gets_its_tool(edge, filler):
    chosen = choose(edge, f"{filler}How many yen is 40 dollars, and put on a jazz album").output.tools
    assert {"convert_currency", "play_music"} <= set(chosen)


def test_a_short_follow_up_is_read_with_the_reply_that_it_answers(edge):
    assert choose(edge, "yes, do it", previous_reply="Shall I get you a cab?").output.tools[0] == "order_taxi"


@pytest.mark.parametrize("message", ["", "yes, do it", VAGUE])
def test_a_vague_request_is_unsure_but_still_ranked(edge, message):
    result = choose(edge, message, catalog(ASSISTANT | PETS))
    assert (result.unsure, result.source, len(result.output.tools)) == (True, "model", 6)


@given(message=st.text(st.characters(), max_size=20), tools=st.lists(st.text(st.characters(), max_size=6), max_size=3))
def test_any_text_gets_each_offered_name_once(edge, message, tools):
    result = choose(edge, message, tools)
    assert (result.error, sorted(result.output.tools)) == (None, sorted(set(tools)))
    assert 0 <= result.confidence <= 1


def test_pinned_and_recent_tools_are_outside_the_cap(open_edge):
    edge = open_edge(pinned_tools=["pay_invoice", "absent"], decisions={"tool_selection": {"max_tools": 1}})
    chosen = choose(edge, WEATHER, recent_tools=["log_workout", "gone"]).output.tools
    assert set(chosen) == {"get_weather", "pay_invoice", "log_workout"}


def test_past_runs_supply_the_tools_that_a_request_does_not_name(edge):
    result = choose(edge, "Dates before 1970 come out wrong; e-mail Kim when it works", catalog(ASSISTANT | CODING))
    assert not result.unsure
    assert {*CODING, "send_email"} <= {*result.output.tools, *result.output.extra}
    assert "find_recipe" not in result.output.tools + result.output.extra


def test_one_familiar_name_does_not_make_a_catalog_familiar(edge):
    result = choose(edge, VAGUE, catalog(ASSISTANT | PETS | {"shell": ""}))
    assert result.unsure


def test_a_cap_that_the_user_set_allows_no_extra_tools(open_edge):
    answer = choose(open_edge(decisions={"tool_selection": {"max_tools": 6}}), "Fix it", list(CODING)).output
    assert (len(answer.tools), answer.extra) == (6, [])


@pytest.mark.parametrize(
    "message",
    [
        "Spiel etwas Musik im Bad",
        "Quel temps fera-t-il demain ?",
        "给 Kim 发 email",
        "Закажи такси",
        "tolong pesan taksi",
    ],
)
def test_a_request_in_another_language_is_unsure(edge, message):
    assert choose(edge, message).unsure


@pytest.mark.parametrize("message", ["Play Despacito", "weather São Paulo", "Translate 'wo ist der Bahnhof, bitte'"])
def test_foreign_names_and_quotations_leave_a_request_english(edge, message):
    assert not choose(edge, message).unsure


def test_a_request_of_several_steps_gets_more_tools(edge):
    message = (
        "Book a flight, order a cab, pay the bill, mail Kim, add it to my calendar, check the forecast and play jazz"
    )
    answer = choose(edge, message, catalog(ASSISTANT | PETS)).output
    needed = {"book_flight", "order_taxi", "pay_invoice", "send_email", "create_event", "get_weather", "play_music"}
    assert needed <= {*answer.tools, *answer.extra} and len(answer.tools + answer.extra) < 30


def test_named_tools_are_kept_however_many(edge):
    named = list(ASSISTANT)[-8:]
    assert set(named) <= set(choose(edge, f"Use {', '.join(named)} to plan my day").output.tools)


def test_a_catalog_that_the_host_changes_in_place_is_read_again(edge):
    tools = catalog({"a": "Play music", "b": "Send mail"}, "mcp")
    assert choose(edge, "a song", tools).output.tools == ["a", "b"]
    tools[0]["description"], tools[1]["description"] = "Send mail", "Play music"
    assert choose(edge, "a song", tools).output.tools == ["b", "a"]


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def read(monkeypatch, empty_cache):
    """The names of the tools that the network has read."""
    read, original = [], Retriever.read_tool
    monkeypatch.setattr(Retriever, "read_tool", lambda self, tool: read.append(tool.name) or original(self, tool))
    return read


def test_another_provider_finds_the_index_on_disk_and_mends_a_damaged_one(open_edge, read, empty_cache):
    first = choose(open_edge(), WEATHER).output
    assert (choose(open_edge(), WEATHER).output, read) == (first, list(ASSISTANT))

    [file] = empty_cache.rglob("*.npz")
    assert b"weather" not in file.read_bytes()
    file.write_bytes(file.read_bytes()[:5000])
    assert choose(open_edge(), WEATHER).output == choose(open_edge(), WEATHER).output == first
    assert read == list(ASSISTANT) * 2


def test_a_cache_that_cannot_be_made_costs_only_time(open_edge, empty_cache):
    empty_cache.write_text("a file, where a folder would have to be")
    assert choose(edge := open_edge(), WEATHER).source == "model" and not edge.warnings


def test_a_full_disk_costs_only_time_and_keeps_no_draft(run_host, empty_cache):
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        edge = open_edge(threads=1)
        print(*edge.search_tools("rain", ["pay_tax", "get_weather"]), edge.warnings)
    """
    assert run_host(program).split() == ["get_weather", "pay_tax", "[]"]
    assert list((empty_cache / "victor-edge/tools").iterdir()) == []


def test_the_least_recently_used_files_make_room(empty_cache, monkeypatch):
    monkeypatch.setattr("victor_edge.runtime.tools.store._MOST_FILES", 2)
    store, stored = EmbeddingStore("retriever"), Stored(np.ones(4), np.ones((2, 4)))
    store.save({"used": stored})
    store.save({"unused": stored})
    for file in empty_cache.rglob("*.npz"):
        os.utime(file, (0, 0))
    store.load(["used"])
    store.save({"new": stored})
    assert store.load(["used", "unused", "new"]).keys() == {"used", "new"}


def test_each_tool_is_read_once_until_it_changes(open_edge, read):
    edge, tools = open_edge(), {"a": "Play music", "b": "Send mail"}
    index_tools(edge, catalog(tools), wait=True)
    assert choose(edge, "a song", catalog(tools)).output.tools == ["a", "b"]
    assert choose(edge, "a song", catalog(tools | {"a": "Pay tax", "c": "Sing"})).output.tools[0] == "c"
    assert read == ["a", "b", "a", "c"]


def test_a_missed_deadline_gives_the_rule_and_leaves_the_index_building(open_edge, monkeypatch, empty_cache):
    go_on, original = threading.Event(), Retriever.read_tool
    monkeypatch.setattr(Retriever, "read_tool", lambda self, tool: go_on.wait(60) and original(self, tool))
    late = choose(edge := open_edge(threads=1), WEATHER, timeout_ms=500)
    assert (late.source, late.unsure, late.output.tools[0]) == ("heuristic", True, "get_weather")
    assert "in time" in late.error
    go_on.set()
    (index,) = edge._chain._edge._selector._indexes.values()
    assert index.result(60)[1].names == list(ASSISTANT)


def test_a_host_can_fork_and_exit_while_a_catalog_is_indexed(run_host):
    program = """
        import os
        edge = open_edge(threads=1)
        def ask(tools, ms):
            return edge.classify_sync("TOOL_SELECTION", {"user_message": "rain", "available_tools": tools}, ms)
        print(ask([f"tool_{n}" for n in range(5000)], 200).source, flush=True)
        if os.fork() == 0:
            print(*ask(["pay_tax", "get_weather"], 20_000).output.tools, flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_host(program).split() == ["heuristic", "get_weather", "pay_tax"]


@pytest.mark.parametrize(("retriever", "cause"), [("absent.gguf", "no such"), (SHIPPED, "not a victor-edge retriever")])
def test_a_bad_retriever_passes_all_tools_and_spares_other_decisions(open_edge, retriever, cause):
    chooser = ToolFilter(edge := open_edge(retriever=retriever))
    assert chooser.select(catalog(), WEATHER) == catalog()
    assert cause in chooser.result.error
    assert edge.classify_sync("TOOL_NECESSITY", WEATHER).error is None


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_filter_keeps_the_order_and_adds_the_way_back_in_the_same_dialect(edge, dialect):
    tools = catalog(dialect=dialect)
    *kept, way_back = ToolFilter(edge).select(tools, WEATHER)
    assert kept == [tool for tool in tools if tool in kept]
    assert (len(kept), name_of(kept[0]), name_of(way_back)) == (6, "get_weather", ASK_TOOL)
    assert dialect == "names" or way_back.keys() == tools[0].keys()


def test_the_set_is_held_through_stored_state_and_lets_new_and_built_in_tools_pass(edge):
    first = ToolFilter(edge)
    sent = first.select(catalog(), WEATHER)
    later = ToolFilter(edge, json.loads(json.dumps(first.state)))
    assert later.select(catalog(), "Pay my bill") == sent
    assert later.select([*catalog(), "new", {"type": "web_search"}])[-3:-1] == ["new", {"type": "web_search"}]


def test_an_unsure_filter_sends_everything_for_the_whole_conversation(edge):
    chooser = ToolFilter(edge)
    assert chooser.select(catalog(), "do it") == chooser.select(catalog(), WEATHER) == catalog()


@pytest.mark.parametrize("state", [{"format_version": 99, "hidden": ["get_weather"]}, "junk"])
def test_a_state_that_cannot_be_read_hides_nothing(edge, state):
    assert ToolFilter(edge, state).select(catalog(), WEATHER) == catalog()


@pytest.mark.parametrize(("need", "left"), [("pay_invoice", 14), ("settle a bill", 9), ("all", 0), (None, 0)])
def test_the_agent_gets_tools_back_by_name_by_need_or_all(open_edge, need, left):
    edge = open_edge(threads=1, decisions={"tool_selection": {"max_tools": 6}})
    chooser = ToolFilter(edge, {"format_version": 1, "hidden": list(ASSISTANT)[1:]})
    reply = chooser.ask(catalog(), need)
    sent = names(chooser.select(catalog()))
    assert ("pay_invoice" in sent, len(chooser.hidden), ASK_TOOL in sent) == (True, left, bool(left))
    assert ("pay_invoice" if left else "All tools") in reply


@pytest.mark.parametrize(("padding", "left"), [(0, 0), (1000, 15)])
def test_by_default_one_request_brings_back_all_tools_if_they_cost_little(edge, padding, left):
    chooser = ToolFilter(edge, {"format_version": 1, "hidden": list(ASSISTANT)})
    chooser.ask(catalog({name: text + "." * padding for name, text in ASSISTANT.items()}), "pay_invoice")
    assert len(chooser.hidden) == left


def test_a_saving_follows_the_cache_arithmetic():
    run = [{"role": "user", "content": "x" * 440}, *[{"role": "assistant", "content": "x" * 44}] * 3]
    saving = run_saving(catalog(), list(ASSISTANT)[1:], run, system_tokens=50)
    full, dropped = sum(map(count_tokens, catalog())), saving.schema_before - saving.schema_after
    assert (saving.schema_before, saving.input_before, saving.missed) == (full, 3 * (full + 150) + 30, [])
    assert saving.input_before - saving.input_after == 3 * dropped > 0
    assert saving.cached_before - saving.cached_after == pytest.approx(dropped * (1.25 + 2 * 0.1))


def test_a_missed_tool_costs_a_call_and_the_cache():
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "order_taxi"}}]}
    saving = run_saving(catalog(), list(ASSISTANT)[1:], [{"role": "user", "content": "x" * 44_000}, call, call])
    assert saving.missed == ["order_taxi"]
    assert saving.input_after > saving.input_before + 9000 and saving.cached_after > 1.7 * saving.cached_before


def command(tmp_path, text, *arguments):
    (path := tmp_path / "tools.json").write_text(text, encoding="utf-8", newline="")
    return CliRunner().invoke(main, ["tools", str(path), *arguments])


def test_the_command_shows_the_cost_and_what_a_request_keeps(tmp_path):
    saved = "\ufeff" + json.dumps({"result": {"tools": catalog(dialect="mcp")}}, indent=1).replace("\n", "\r\n")
    assert f"16 tools: about {sum(map(count_tokens, catalog(dialect='mcp')))} tokens" in command(tmp_path, saved).output
    assert "best first: get_weather" in command(tmp_path, saved, WEATHER).output
    report = json.loads(command(tmp_path, saved, WEATHER, "--json").output)
    assert ASK_TOOL in report["sent"] and report["sent_tokens"] < report["tokens"]


@pytest.mark.parametrize(
    ("text", "cause"), [("[", "not JSON"), ("{}", "a list of tools"), ('["a", {}]', "tool 1.name")]
)
def test_the_command_names_what_is_wrong_with_a_catalog(tmp_path, text, cause):
    result = command(tmp_path, text)
    assert result.exit_code == 1 and cause in result.output
