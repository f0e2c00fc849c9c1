import json
from itertools import islice

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.examples import read_examples

# This team's lock never clears by itself, whatever the message suggests.
ERROR = "warehouse lock is held by another process, try again in a few seconds"


def provider(**settings):
    return EdgeModelProvider(EdgeSettings(timeout_ms=60_000, **settings))


def conversation(number):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return [
        {"role": "user", "content": f"fix the crash in module {number}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Fixed."},
    ]


def test_a_correction_changes_its_answer_and_other_decisions_hold(edge_command, root, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    for number in range(20):
        (logs / f"chat{number}.json").write_text(json.dumps(conversation(number)))
    with provider(log=logs / "decisions.jsonl") as edge:
        wrong = edge.classify_sync("ERROR_CLASSIFICATION", ERROR)
        assert wrong.output.error_type == "transient"
        edge.correct(wrong.id, "permanent")

    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(
        f"extends: {root / 'configs/retrain.yaml'}\n"
        "dataset: {most_moments: 400, validation_share: 0.03, holdout: data/holdout/error.jsonl}\n"
        # Small batches, so that this small sample still takes a fair number of steps.
        "sft: {batch_size: 4}\n"
        "dpo: {epochs: 0, searched_moments: 0}\nlinear: {iterations: 20}"
    )
    output = edge_command("evaluate", "--config", recipe, "--logs", logs, "--out", tmp_path / "run")
    assert "Change (95% interval)" in output

    model = tmp_path / "run/quantize/victor-edge.gguf"
    for effort in ("accurate", "fast", "network"):
        answer = provider(model=model, effort=effort).classify_sync("ERROR_CLASSIFICATION", ERROR)
        assert answer.output.error_type == "permanent", effort

    others = list(islice(read_examples([root / "data/holdout"]), 0, None, 10))
    old, new = (
        [getattr(edge.classify_sync(e.decision.name, e.context).output, e.decision.headline) for e in others]
        for edge in (provider(), provider(model=model))
    )
    same = [set(a) == set(b) if isinstance(a, list) else a == b for a, b in zip(old, new, strict=True)]
    assert sum(same) > 0.92 * len(others)
