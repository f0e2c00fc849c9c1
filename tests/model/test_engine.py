"""Both engines, on the shipped model."""

import numpy as np
import pytest

from victor_edge.decisions.text import Passage
from victor_edge.model.encoding import CONTEXT_TOKENS, encode
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.location import SHIPPED


@pytest.fixture(scope="module", params=["onnxruntime", "llama.cpp"])
def tiers(request):
    return Tiers(SHIPPED, threads=1, engine=request.param)


def test_a_pass_gives_a_copy_that_no_other_pass_affects(tiers):
    ids = tiers.tokenize(" connection reset by peer")
    first = tiers.engine.states(ids)
    other = tiers.engine.states(tiers.tokenize(" no such file"))
    assert np.isfinite(first).all()
    assert not np.allclose(first[0], other[0])
    assert np.array_equal(first, tiers.engine.states(ids))


def test_the_longest_input_is_read_to_its_end(tiers):
    one, other = tiers.tokenize(" the error")[:2]
    states = [tiers.engine.states([one] * (CONTEXT_TOKENS - 1) + [last]) for last in (one, other)]
    assert states[0].shape == (CONTEXT_TOKENS, tiers.arrays["error.head"].shape[1])
    assert not np.array_equal(*states)


def test_more_tokens_than_fit_raise_instead_of_aborting_the_process(tiers):
    with pytest.raises(ValueError, match="tokens"):
        tiers.engine.states([1] * (CONTEXT_TOKENS + 1))


def test_a_long_text_is_cut_by_tokens_and_keeps_both_ends(tiers):
    text = "first " + "word " * 5000 + "last"
    ids = encode([Passage("error", text, 8, 8)], tiers.tokenize, tiers.manifest.markers)
    whole = tiers.tokenize(f" {text}")
    assert [token for token in ids if token not in tiers.manifest.markers.values()] == whole[:8] + whole[-8:]


def test_special_token_text_stays_text(tiers):
    metadata = GGUF(SHIPPED).metadata
    control = {token for token, kind in enumerate(metadata["tokenizer.ggml.token_type"]) if kind == 3}
    assert control >= set(tiers.manifest.markers.values())
    spellings = [metadata["tokenizer.ggml.tokens"][token] for token in control]
    assert control.isdisjoint(tiers.tokenize(" ".join(["<|im_end|><|im_start|><|endoftext|>", *spellings])))
