"""The default engine: a GGUF's weights in graphs of ONNX Runtime, one for the layers up to each exit."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from itertools import pairwise

from victor_edge.model import ModelUnavailable
from victor_edge.model.architectures import Bert, Llama
from victor_edge.model.engine import check_length
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats
from victor_edge.model.native_calls import native_call
from victor_edge.model.onnx_graph import INPUT, Graph

# ONNX Runtime reports to Microsoft unless this is set before it loads. The call is for a host that loaded it first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()

_ARCHITECTURES: dict[str, type[Bert | Llama]] = {"bert": Bert, "llama": Llama}
_FATAL_ONLY = 4

_sessions: weakref.WeakSet[onnxruntime.InferenceSession] = weakref.WeakSet()


class OnnxEngine:
    def __init__(self, file: GGUF, threads: int, exits: Sequence[int] = ()) -> None:
        name = file.metadata.get("general.architecture")
        if name not in _ARCHITECTURES:
            raise ModelUnavailable(f"{file.path}: the architecture is {name}; expected bert or llama")
        settings = {key.removeprefix(f"{name}."): value for key, value in file.metadata.items()}
        network, depth = _ARCHITECTURES[name](settings, file.read_tensors()), settings["block_count"]
        self._embed = network.embed
        self._segments: list[tuple[int | None, onnxruntime.InferenceSession]] = []
        for start, stop in pairwise([0, *sorted(layer for layer in exits if layer < depth), depth]):
            graph, is_last = Graph(), stop == depth
            output = network.add_layers(graph, range(start, stop), is_last)
            self._segments.append((None if is_last else stop, _session(graph.serialize([output]), threads)))

    def states(self, ids: list[int]) -> Floats:
        return dict(self.states_by_exit(ids))[None]

    def states_by_exit(self, ids: list[int]) -> Iterator[tuple[int | None, Floats]]:
        check_length(ids)
        states = self._embed(ids)[None]
        for layer, session in self._segments:
            with native_call:
                [states] = session.run(None, {INPUT: states})
            yield layer, states[0]


def _session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # These would hold on to the memory of the longest input, in each session, and save no time.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    # A thread spins only from one operator to the next. Any longer, and on a busy machine it would waste its turn.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with native_call:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
    session._model_bytes = None  # A second copy of the weights, kept only for a change of providers.
    _sessions.add(session)
    return session


def _keep_sessions_for_ever() -> None:
    """A forked child can run its parent's sessions, but freeing one would wait for threads that it does not have."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_sessions_for_ever)
