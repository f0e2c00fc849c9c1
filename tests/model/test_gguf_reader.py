from contextlib import suppress

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from random_models import write_model
from victor_edge.model import ModelUnavailable
from victor_edge.model.gguf_reader import GGUF


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("gguf") / "model.gguf", layers=1)


@pytest.mark.parametrize("weights", ["Q4_0", "Q8_0", "F16"])
def test_it_reads_what_the_gguf_package_reads(tmp_path, weights):
    path = write_model(tmp_path / "model.gguf", weights=weights, layers=1)
    ours, theirs = GGUF(path), gguf.GGUFReader(path)
    assert ours.metadata == {key: field.contents() for key, field in theirs.fields.items() if key[:5] != "GGUF."}
    tensors = ours.read_tensors()
    for stored in theirs.tensors:
        assert np.array_equal(tensors.pop(stored.name).dequantize(), gguf.dequantize(stored.data, stored.tensor_type))
    assert not tensors


@given(share=st.floats(0, 0.99))
def test_a_file_cut_anywhere_is_refused(model, share):
    data, cut = model.read_bytes(), model.with_name("cut.gguf")
    cut.write_bytes(data[: int(len(data) * share**4)])
    with pytest.raises(ModelUnavailable, match="truncated"):
        GGUF(cut).read_tensors()


@given(place=st.integers(0, 5000), junk=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_raises_nothing_but_model_unavailable(model, place, junk):
    data, damaged = bytearray(model.read_bytes()), model.with_name("damaged.gguf")
    data[place : place + len(junk)] = junk
    damaged.write_bytes(data)
    with suppress(ModelUnavailable):
        assert GGUF(damaged).read_tensors() is not None


def test_a_file_replaced_in_the_middle_of_loading_is_not_mixed_with_the_old_one(tmp_path):
    file = GGUF(write_model(tmp_path / "model.gguf", layers=1))
    write_model(tmp_path / "model.gguf", layers=2)
    with pytest.raises(ModelUnavailable, match="changed"):
        file.read_tensors()
