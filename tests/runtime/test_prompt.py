import pytest

from victor_edge.runtime.prompt import assemble_prompt

LABELS = ["concise_mode", "file_pagination", "parallel_read", "completion", "tool_guidance", "grounding"]
SECTIONS = {name: f"About {name}." for name in ["identity", *LABELS]}
MESSAGE = "Fix the failing test in parser.py, then run the suite"


def limited(open_edge, most, **settings):
    return open_edge(decisions={"prompt_focus": {"max_sections": most}}, **{"confidence_threshold": 0} | settings)


def test_the_chosen_sections_keep_their_order_beside_those_that_the_model_does_not_know(open_edge):
    edge = limited(open_edge, 2)
    chosen = edge.classify_sync("PROMPT_FOCUS", MESSAGE).output.sections
    prompt = assemble_prompt(edge, SECTIONS, MESSAGE)
    assert len(chosen) == 2
    assert prompt.sections == ["identity", *(name for name in LABELS if name in chosen)]
    assert prompt.text == "\n\n".join(SECTIONS[name] for name in prompt.sections)


@pytest.mark.parametrize(("most", "labelled"), [(1, 2), (2, 2), (3, 3)])
def test_required_sections_are_always_in_and_count_toward_the_cap(open_edge, most, labelled):
    prompt = assemble_prompt(limited(open_edge, most), SECTIONS, MESSAGE, required=["Concise mode", "file_pagination"])
    assert prompt.sections[:3] == ["identity", "concise_mode", "file_pagination"]
    assert len(prompt.sections) == 1 + labelled


@pytest.mark.parametrize("settings", [{"confidence_threshold": 1}, {"provider": "disabled"}, {"model": "absent.gguf"}])
def test_nothing_is_dropped_without_a_sure_model(open_edge, settings):
    assert assemble_prompt(limited(open_edge, 1, **settings), SECTIONS, MESSAGE).sections == list(SECTIONS)


def test_a_misspelt_required_section_is_refused(open_edge):
    with pytest.raises(ValueError, match="did you mean 'grounding'"):
        assemble_prompt(open_edge(), SECTIONS, MESSAGE, required=["groundng"])
