"""What runs a GGUF's network: ONNX Runtime by default, or llama.cpp."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from victor_edge.model import EngineName, ModelUnavailable
from victor_edge.model.encoding import CONTEXT_TOKENS
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats


class Engine(Protocol):
    """Any number of threads may use one engine at once."""

    def states(self, ids: list[int]) -> Floats:
        """Each token's state after the last layer."""

    def states_by_exit(self, ids: list[int]) -> Iterator[tuple[int | None, Floats]]:
        """The layer and states of each exit that the engine can stop at, and then None with the last states.

        Layers run only as far as the caller reads.
        """


def check_length(ids: list[int]) -> None:
    """More tokens than fit would abort the process in llama.cpp."""
    if not 0 < len(ids) <= CONTEXT_TOKENS:
        raise ValueError(f"expected 1 to {CONTEXT_TOKENS} tokens, not {len(ids)}")


def open_engine(name: EngineName, file: GGUF, threads: int, exits: Sequence[int] = ()) -> Engine:
    try:
        if name == "llama.cpp":
            from victor_edge.model.llama_engine import LlamaCppEngine

            return LlamaCppEngine(file.path)
        from victor_edge.model.onnx_engine import OnnxEngine

        return OnnxEngine(file, threads, exits)
    except ImportError as error:
        package = '"victor-edge-model[llama]"' if name == "llama.cpp" else "onnxruntime"
        raise ModelUnavailable(f"{name} does not load ({error}); run `pip install {package}`") from error
    except KeyError as error:
        raise ModelUnavailable(f"{file.path}: the file lacks {error}") from error
