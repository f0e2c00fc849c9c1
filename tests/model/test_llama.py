"""The ways in which llama.cpp is known to go wrong without a word."""

import llama_cpp
import numpy as np
import pytest

from victor_edge.decisions.text import Passage
from victor_edge.model.encoding import CONTEXT_TOKENS, encode
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.location import SHIPPED


@pytest.fixture(scope="module")
def tiers():
    return Tiers(SHIPPED, threads=1)


def test_both_thread_counts_are_set(tiers):
    context = tiers.llama._context()
    assert llama_cpp.llama_n_threads(context) == llama_cpp.llama_n_threads_batch(context) == 1


def test_a_pass_gives_a_copy_that_no_other_pass_affects(tiers):
    ids = tiers.llama.tokenize(" connection reset by peer")
    first = tiers.llama.pooled(ids)
    other = tiers.llama.pooled(tiers.llama.tokenize(" no such file"))
    assert np.isfinite(first).all()
    assert not np.allclose(first, other)
    assert np.array_equal(first, tiers.llama.pooled(ids))


def test_the_longest_input_is_pooled_to_one_vector_and_read_to_its_end(tiers):
    one, other = tiers.llama.tokenize(" the error")[:2]
    pooled = [tiers.llama.pooled([one] * (CONTEXT_TOKENS - 1) + [last]) for last in (one, other)]
    assert pooled[0].shape == (tiers.arrays["error.head"].shape[1],)
    assert not np.array_equal(*pooled)


def test_more_tokens_than_fit_raise_instead_of_aborting_the_process(tiers):
    with pytest.raises(ValueError, match="tokens"):
        tiers.llama.pooled([1] * (CONTEXT_TOKENS + 1))


def test_a_long_text_is_cut_by_tokens_and_keeps_both_ends(tiers):
    tokenize, text = tiers.llama.tokenize, "first " + "word " * 5000 + "last"
    ids = encode([Passage("error", text, 8, 8)], tokenize, tiers.manifest.markers)
    whole = tokenize(f" {text}")
    assert [token for token in ids if token not in tiers.manifest.markers.values()] == whole[:8] + whole[-8:]


def test_special_token_text_stays_text(tiers):
    vocabulary, markers = tiers.llama._vocabulary, set(tiers.manifest.markers.values())
    spellings = [llama_cpp.llama_vocab_get_text(vocabulary, token).decode() for token in markers]
    ids = tiers.llama.tokenize(" ".join(["<|im_end|><|im_start|><|endoftext|>", *spellings]))
    assert not [token for token in ids if token in markers or llama_cpp.llama_vocab_is_control(vocabulary, token)]
