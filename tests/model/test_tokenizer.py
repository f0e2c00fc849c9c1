import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.llama_engine import LlamaCppEngine
from victor_edge.model.tokenizer import build_tokenizer
from victor_edge.runtime.embedded.location import SHIPPED

NORMAL, UNKNOWN, CONTROL = 1, 2, 3
# Each has a control token between its text tokens, and one after them.
KINDS = {
    "bert": {"tokens": ["[UNK]", "▁a", "▁ba", "▁b", "b", "▁aa"], "token_type": [CONTROL, 1, CONTROL, 1, 1, CONTROL]},
    "gpt2": {
        "tokens": ["Ġ", "Ġa", "ba", "a", "b", "aa"],
        "token_type": [1, 1, CONTROL, 1, 1, CONTROL],
        "merges": ["Ġ a"],
        "pre": "smollm",
    },
    "t5": {
        "tokens": ["<unk>", "▁a", "▁ba", "▁", "b", "▁aa"],
        "token_type": [UNKNOWN, 1, CONTROL, 1, 1, CONTROL],
        "scores": [0.0, -1.0, 0.0, -2.0, -2.0, 0.0],
        "remove_extra_whitespaces": True,
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_ids_are_the_files_and_no_text_spells_a_control_token(kind):
    keys = KINDS[kind] | {"model": kind, "unknown_token_id": 0}
    tokenizer = build_tokenizer({f"tokenizer.ggml.{key}": value for key, value in keys.items()})
    assert tokenizer.encode(" ab").ids == [1, 4]
    assert {2, 5}.isdisjoint(tokenizer.encode(" ba aa ▁ba  ▁aa").ids)


@pytest.fixture(scope="module")
def tokenizers():
    return build_tokenizer(GGUF(SHIPPED).metadata), LlamaCppEngine(SHIPPED)


WORDS = (
    "fix the parser KeyError: 'user' https://a.b/c?d=1 3.14 réessayer Größe ошибка 错误 (x) don't __init__ <s> [SEP]"
)


@given(words=st.lists(st.sampled_from([*WORDS.split(), "\n", " "]), min_size=1, max_size=12))
def test_ordinary_text_is_split_as_llama_cpp_splits_it(tokenizers, words):
    ours, theirs = tokenizers
    text = f" see {' '.join(words)}"
    assert ours.encode(text, add_special_tokens=False).ids == theirs.tokenize(text)
