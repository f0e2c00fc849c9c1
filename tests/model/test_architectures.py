"""Our ONNX graphs against llama.cpp."""

import numpy as np
import pytest

from random_models import write_model
from victor_edge.model import ModelUnavailable
from victor_edge.model.engine import open_engine
from victor_edge.model.gguf_reader import GGUF

IDS = np.random.default_rng(0).integers(0, 100, 40).tolist()


@pytest.mark.parametrize(("weights", "tolerance"), [("F16", 0.01), ("Q8_0", 0.06), ("Q4_0", 0.08)])
@pytest.mark.parametrize(("architecture", "causal"), [("bert", False), ("llama", False), ("llama", True)])
def test_both_engines_give_the_same_states(tmp_path, capfd, architecture, causal, weights, tolerance):
    file = GGUF(write_model(tmp_path / "model.gguf", architecture, weights, causal))
    ours, theirs = (open_engine(engine, file, 1) for engine in ("onnxruntime", "llama.cpp"))
    for ids in (IDS, IDS[:1]):
        expected = theirs.states(ids)
        assert np.linalg.norm(ours.states(ids) - expected) < tolerance * np.linalg.norm(expected)
    assert capfd.readouterr() == ("", "")


def test_an_exit_gives_the_states_of_a_model_that_ends_there(tmp_path):
    file = GGUF(write_model(tmp_path / "whole.gguf"))
    by_exit = dict(open_engine("onnxruntime", file, 1, exits=[1, 2]).states_by_exit(IDS))
    assert list(by_exit) == [1, 2, None]
    for layer, states in by_exit.items():
        shorter = GGUF(write_model(tmp_path / f"{layer}.gguf", layers=layer or 3))
        assert np.array_equal(states, open_engine("onnxruntime", shorter, 1).states(IDS))


def test_the_number_of_threads_does_not_change_the_states(tmp_path):
    file = GGUF(write_model(tmp_path / "model.gguf"))
    assert np.array_equal(*(open_engine("onnxruntime", file, threads).states(IDS * 5) for threads in (1, 2)))


def test_weights_that_only_llama_cpp_can_run_say_so(tmp_path):
    file = GGUF(write_model(tmp_path / "model.gguf", weights="Q5_0"))
    with pytest.raises(ModelUnavailable, match=r"engine: llama\.cpp"):
        open_engine("onnxruntime", file, 1)
    assert np.isfinite(open_engine("llama.cpp", file, 1).states(IDS)).all()
