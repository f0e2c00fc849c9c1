"""The same conversation from each provider and framework, built with the real classes where we have them."""

import json

import pytest

from logs.chat import runs, says, user
from victor_edge.logs.injected import NOTICE
from victor_edge.logs.messages import latest_turn, transcript_of
from victor_edge.logs.reading import read_logs
from victor_edge.logs.skipped import Skipped

ASK, SAY, REPLY = "Weather in Oslo and Atlantis?", "Checking.", "Rain in Oslo."
CALLS = {"k1": {"city": "Oslo"}, "k2": {"city": "Atlantis"}}


def langchain():
    m = pytest.importorskip("langchain_core.messages")
    blocks = [{"type": "tool_use", "id": id, "name": "weather", "input": args} for id, args in CALLS.items()]
    calls = [{"id": id, "name": "weather", "args": args} for id, args in CALLS.items()]
    return [
        m.SystemMessage("Be brief."),
        m.HumanMessage(ASK),
        m.AIMessage([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": SAY}, *blocks], tool_calls=calls),
        m.ToolMessage("rain", tool_call_id="k1"),
        m.ToolMessage("no such city", tool_call_id="k2", status="error"),
        m.AIMessage(REPLY),
    ]


def langchain_model_dump():
    return [message.model_dump() for message in langchain()]


def langchain_dumpd():
    return pytest.importorskip("langchain_core.load").dumpd(langchain())


def langchain_to_dict():
    return pytest.importorskip("langchain_core.messages").messages_to_dict(langchain())


def pydantic_ai():
    m = pytest.importorskip("pydantic_ai.messages")
    calls = [m.ToolCallPart("weather", json.dumps(args), id) for id, args in CALLS.items()]
    failure = m.ToolReturnPart("weather", "no such city", "k2", outcome="failed")
    return [
        m.ModelRequest([m.SystemPromptPart("Be brief."), m.UserPromptPart([ASK, m.ImageUrl("https://x.test/a.png")])]),
        m.ModelResponse([m.ThinkingPart("Hm"), m.TextPart(SAY), *calls]),
        m.ModelRequest([m.ToolReturnPart("weather", "rain", "k1"), failure]),
        m.ModelResponse([m.TextPart(REPLY)]),
    ]


def pydantic_ai_json():
    return json.loads(pytest.importorskip("pydantic_ai.messages").ModelMessagesTypeAdapter.dump_json(pydantic_ai()))


def openai_objects():
    chat = pytest.importorskip("openai.types.chat")
    calls = [
        {"id": id, "type": "function", "function": {"name": "weather", "arguments": json.dumps(args)}}
        for id, args in CALLS.items()
    ]
    return [
        *user(ASK),
        chat.ChatCompletionMessage(role="assistant", content=SAY, tool_calls=calls),
        {"role": "tool", "tool_call_id": "k1", "content": "rain"},
        {"role": "tool", "tool_call_id": "k2", "content": "Error: no such city"},
        chat.ChatCompletionMessage(role="assistant", content=REPLY),
    ]


def responses():
    return [
        {"role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAY}]},
        *({"type": "function_call", "call_id": i, "name": "weather", "arguments": json.dumps(CALLS[i])} for i in CALLS),
        {"type": "function_call_output", "call_id": "k1", "output": "rain"},
        {"type": "function_call_output", "call_id": "k2", "output": "Error: no such city"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]},
    ]


def agents_sdk_objects():
    agents, types = pytest.importorskip("agents"), pytest.importorskip("openai.types.responses")
    agent = agents.Agent(name="a")
    ask, _, said, *calls, first, second, reply = responses()
    return [
        ask,
        agents.MessageOutputItem(agent, types.ResponseOutputMessage.construct(**said)),
        *(agents.ToolCallItem(agent, types.ResponseFunctionToolCall(**call)) for call in calls),
        *(agents.ToolCallOutputItem(agent, output, output["output"]) for output in (first, second)),
        agents.MessageOutputItem(agent, types.ResponseOutputMessage.construct(**reply)),
    ]


def anthropic_objects():
    types = pytest.importorskip("anthropic.types")
    calls = [types.ToolUseBlock(type="tool_use", id=id, name="weather", input=args) for id, args in CALLS.items()]
    results = [
        {"type": "tool_result", "tool_use_id": "k1", "content": [{"type": "text", "text": "rain"}]},
        {"type": "tool_result", "tool_use_id": "k2", "content": "no such city", "is_error": True},
    ]
    return user(ASK) + says([types.TextBlock(type="text", text=SAY), *calls]) + user(results) + says(REPLY)


def gemini():
    calls = [{"functionCall": {"name": "weather", "args": args}} for args in CALLS.values()]
    results = [{"output": "rain"}, {"error": "no such city"}]
    return [
        {"parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": SAY}, *calls]},
        {"role": "user", "parts": [{"function_response": {"name": "weather", "response": r}} for r in results]},
        {"role": "model", "parts": [{"text": REPLY}]},
    ]


def bedrock():
    calls = [{"toolUse": {"toolUseId": id, "name": "weather", "input": args}} for id, args in CALLS.items()]
    results = [
        {"toolResult": {"toolUseId": "k1", "content": [{"text": "rain"}]}},
        {"toolResult": {"toolUseId": "k2", "content": [{"json": {"why": "no such city"}}], "status": "error"}},
    ]
    return user([{"text": ASK}]) + says([{"text": SAY}, *calls]) + user(results) + says([{"text": REPLY}])


def opentelemetry():
    calls = [{"type": "tool_call", "id": id, "name": "weather", "arguments": args} for id, args in CALLS.items()]
    return [
        {"role": "user", "parts": [{"type": "text", "content": ASK}]},
        {
            "role": "assistant",
            "parts": [{"type": "reasoning", "content": "Hm"}, {"type": "text", "content": SAY}, *calls],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "k1", "response": "rain"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "k2", "response": {"error": "no such city"}}]},
        {"role": "assistant", "parts": [{"type": "text", "content": REPLY}]},
    ]


def vercel_ui():
    first, second = ({"toolCallId": id, "input": args} for id, args in CALLS.items())
    parts = [
        {"type": "text", "text": SAY},
        first | {"type": "tool-weather", "state": "output-available", "output": "rain"},
        second | {"type": "dynamic-tool", "toolName": "weather", "state": "output-error", "errorText": "no such city"},
        {"type": "step-start"},
        {"type": "text", "text": REPLY},
    ]
    return [{"role": "user", "parts": [{"type": "text", "text": ASK}]}, {"role": "assistant", "parts": parts}]


def vercel_4():
    tools = [
        {"state": "result", "toolCallId": id, "toolName": "weather", "args": args, "result": result}
        for (id, args), result in zip(CALLS.items(), ["rain", {"error": "no such city"}], strict=True)
    ]
    parts = [{"type": "tool-invocation", "toolInvocation": tool} for tool in tools]
    parts = [{"type": "text", "text": SAY}, *parts, {"type": "text", "text": REPLY}]
    return [*user(ASK), {"role": "assistant", "content": SAY + REPLY, "parts": parts}]


def camel_case():
    calls = [{"id": id, "function": {"name": "weather", "arguments": args}} for id, args in CALLS.items()]
    results = [("k2", "Error: no such city"), ("k1", "rain")]
    answers = [{"role": "tool", "toolCallId": id, "content": result} for id, result in results]
    return [*user(ASK), {"role": "assistant", "content": SAY, "toolCalls": calls}, *answers, *says(REPLY)]


OBJECTS = [langchain, pydantic_ai, openai_objects, agents_sdk_objects, anthropic_objects]
DUMPS = [langchain_model_dump, langchain_dumpd, langchain_to_dict, pydantic_ai_json]
DUMPS += [responses, gemini, bedrock, opentelemetry, vercel_ui, vercel_4, camel_case]


def check(turn):
    first, second, reply = turn.steps
    assert (turn.request, first.text, turn.reply) == (ASK, SAY, REPLY) and reply.tool is None
    assert [(step.tool, step.arguments) for step in (first, second)] == [("weather", args) for args in CALLS.values()]
    assert (first.result, first.is_error, second.is_error) == ("rain", None, True) and "no such city" in second.result
    assert first.batch == second.batch


@pytest.mark.parametrize("dialect", OBJECTS + DUMPS)
def test_each_dialect_in_memory(dialect):
    check(latest_turn(dialect() * 2))
    earlier, later = transcript_of(dialect() * 2).turns
    assert earlier.following is later and later.previous_reply == REPLY


@pytest.mark.parametrize("dialect", DUMPS)
@pytest.mark.parametrize("layout", ["list", "record", "lines"])
def test_each_dialect_in_a_file(dialect, layout, tmp_path):
    texts = {
        "list": json.dumps(dialect(), indent=1),
        "record": json.dumps({"messages": dialect()}),
        "lines": "\n".join(map(json.dumps, dialect())),
    }
    (tmp_path / "chat.json").write_text(texts[layout])
    (transcript,) = read_logs([tmp_path], skipped := Skipped())
    check(*transcript.turns)
    assert skipped.lines() == []


def test_the_latest_turn_keeps_its_request_and_notices_however_long_it_is():
    work = [message for n in range(300) for message in runs(f"mail kim{n}@example.com")]
    messages = user("Old") + says("Done.") + user("Mail them") + user(f"{NOTICE} First") + work
    turn = latest_turn(messages + says("More?") + user("Continue.") + runs("a") + user(f"{NOTICE} Second"), last=25)
    assert (turn.request, len(turn.steps), turn.resumed_at) == ("Mail them", 12, 11)
    assert turn.notices == [(0, "First"), (12, "Second")]
    assert turn.steps[9].arguments == {"command": "mail kim299@example.com"}
    assert len({step.batch for step in turn.steps if step.tool}) == 11


def test_a_list_that_a_tool_returned_is_data():
    (step,) = latest_turn(user("List") + runs("ls", [{"type": "file", "name": "a.py"}])).steps
    assert "a.py" in step.result


@pytest.mark.parametrize("message", [None, 7, {}, {"role": []}, {"role": "assistant", "tool_calls": [{}]}])
def test_what_is_no_message_is_refused(message):
    with pytest.raises(ValueError, match="message"):
        latest_turn([message])


@pytest.mark.parametrize("empty", [says(""), says([{"type": "thinking", "thinking": "Hm"}]), [{"type": "reasoning"}]])
def test_an_empty_message_shows_until_something_follows(empty):
    messages = user("Fix it") + runs("make") + empty
    assert latest_turn(messages).ended_empty
    assert not any(latest_turn(messages + more).ended_empty for more in (says("Done."), user(f"{NOTICE} Go on")))


def test_a_message_of_an_unknown_type_is_not_passed_over():
    assert latest_turn([{"type": "AI ", "content": "Hello"}]).reply == "Hello"
    with pytest.raises(ValueError, match="did you mean 'human'"):
        latest_turn([{"type": "humna", "content": "Hello"}])


def test_a_bad_message_or_tool_costs_only_itself(tmp_path):
    chats = [{"messages": [*user("Hi"), {"role": "critic"}, *says("Hello")]}]
    chats.append({"messages": user("Hi"), "response": {"choices": [{"message": says("Hello")[0]}]}, "tools": [7]})
    (tmp_path / "chats.json").write_text(json.dumps(chats))
    found = read_logs([tmp_path], skipped := Skipped())
    assert [transcript.turn.reply for transcript in found] == ["Hello", "Hello"]
    assert skipped.count == 2 and "item 1: message 2: unknown role 'critic'" in skipped.named[0]


def test_a_result_without_an_id_answers_the_open_call():
    (step,) = latest_turn([*user("List"), runs("ls")[0], {"role": "tool", "content": "a.py"}]).steps
    assert step.result == "a.py"


def test_an_image_alone_begins_a_turn():
    turn = latest_turn(user("Hi") + says("Hello") + user([{"type": "image", "source": {}}]) + says("A cat."))
    assert (turn.request, len(turn.steps)) == ("", 1)


@pytest.mark.parametrize(
    ("part", "tool"),
    [({"executableCode": {"code": "1 + 1"}}, "code_execution"), ({"type": "web_search_call", "id": "w"}, "web_search")],
)
def test_a_tool_that_the_provider_ran_is_a_call(part, tool):
    ran = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "2"}}
    turn = latest_turn(user("Hi") + says([part, ran, {"text": "Two."}]))
    assert (turn.tools, turn.reply) == ([tool], "Two.")


def test_a_call_in_an_unknown_spelling_is_named_by_its_result(tmp_path):
    chat = [*user("List"), {"role": "assistant", "invocations": [{"name": "ls"}]}, {"role": "tool", "content": "a.py"}]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    list(read_logs([tmp_path], skipped := Skipped()))
    assert "item 3: a tool's result answers no call" in skipped.named[0]


def test_bare_messages_of_interleaved_conversations_are_kept_apart(tmp_path):
    rows = [message | {"session_id": id} for write in (user, says) for id in "ab" for message in write(id)]
    (tmp_path / "chats.json").write_text(json.dumps(rows))
    found = read_logs([tmp_path], Skipped())
    assert {(each.id, each.turn.request, each.turn.reply) for each in found} == {("a", "a", "a"), ("b", "b", "b")}


def test_a_response_beside_its_request_and_a_numeric_verdict_are_read(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps({"messages": user("Hi"), "response": says("Yes")[0], "success": 1}))
    (found,) = read_logs([tmp_path], Skipped())
    assert (found.turn.reply, found.success) == ("Yes", True)
