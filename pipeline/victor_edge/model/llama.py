"""A GGUF in llama.cpp, through its C interface."""

import ctypes
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from victor_edge.model import ModelUnavailable
from victor_edge.model.encoding import CONTEXT_TOKENS

try:
    import llama_cpp
except (ImportError, OSError, RuntimeError) as error:
    raise ModelUnavailable(f"llama.cpp does not load ({error}); run `pip install llama-cpp-python`") from error

# llama.cpp prints to stderr unless it has a callback, and the callback must outlive it.
_SILENCE = llama_cpp.llama_log_callback(lambda level, text, data: None)
llama_cpp.llama_log_set(_SILENCE, ctypes.c_void_p(0))
llama_cpp.llama_backend_init()


class Llama:
    """Tokenizes on any thread; `pooled` and `states` must be called from one thread at a time."""

    def __init__(self, path: Path, threads: int, pooling: bool = True, vocabulary_only: bool = False) -> None:
        if not path.is_file():
            raise ModelUnavailable(f"{path}: no such model file")
        self._file_bytes = path.stat().st_size
        parameters = llama_cpp.llama_model_default_params()
        parameters.n_gpu_layers = 0
        parameters.vocab_only = vocabulary_only
        # A mapped file that someone overwrites would kill the process.
        parameters.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        self._model: Any = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self._model:
            raise ModelUnavailable(f"{path}: llama.cpp cannot load this file; it is truncated or not a GGUF")
        self._vocabulary: Any = llama_cpp.llama_model_get_vocab(self._model)
        self._width = llama_cpp.llama_model_n_embd(self._model)
        self._threads = threads
        self._pooling = llama_cpp.LLAMA_POOLING_TYPE_MEAN if pooling else llama_cpp.LLAMA_POOLING_TYPE_NONE
        self._contexts: dict[int, Any] = {}
        # At exit another thread may still be decoding, and the system frees the memory anyway.
        weakref.finalize(self, _free, self._model, self._contexts).atexit = False

    def metadata(self, key: str) -> bytes | None:
        # No value is larger than its file. Asking for the size first would take longer than the copy.
        buffer = np.empty(self._file_bytes, np.uint8)
        start = buffer.ctypes.data_as(ctypes.c_char_p)
        size = llama_cpp.llama_model_meta_val_str(self._model, key.encode(), start, len(buffer))
        return buffer[:size].tobytes() if size >= 0 else None

    def tokenize(self, text: str, framed: bool = False) -> list[int]:
        """`framed` adds the tokens that the model expects around a text."""
        data = text.encode()
        ids = (llama_cpp.llama_token * (len(data) + 2))()
        count = llama_cpp.llama_tokenize(self._vocabulary, data, len(data), ids, len(ids), framed, False)
        return ids[:count]

    def pooled(self, ids: list[int]) -> NDArray[np.float32]:
        """The mean of the last hidden states."""
        return _copy(llama_cpp.llama_get_embeddings_seq(self._run(ids), 0), self._width)

    def states(self, ids: list[int]) -> NDArray[np.float32]:
        """Each token's last hidden state, from a model that was opened without pooling."""
        return _copy(llama_cpp.llama_get_embeddings(self._run(ids)), len(ids) * self._width).reshape(len(ids), -1)

    def _run(self, ids: list[int]) -> Any:
        """At most `CONTEXT_TOKENS` ids: more would abort the process."""
        if not 0 < len(ids) <= CONTEXT_TOKENS:
            raise ValueError(f"expected 1 to {CONTEXT_TOKENS} tokens, not {len(ids)}")
        context = self._context()
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        tokens = (llama_cpp.llama_token * len(ids))(*ids)
        if status := llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, len(ids))):
            raise ModelUnavailable(f"llama.cpp failed with status {status}")
        return context

    def _context(self) -> Any:
        """One for each process: a fork may copy the parent's in the middle of a pass."""
        if os.getpid() not in self._contexts:
            parameters = llama_cpp.llama_context_default_params()
            parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = CONTEXT_TOKENS
            parameters.n_threads = parameters.n_threads_batch = self._threads
            parameters.embeddings = True
            parameters.pooling_type = self._pooling
            if not (context := llama_cpp.llama_init_from_model(self._model, parameters)):
                raise ModelUnavailable("llama.cpp could not create a context")
            self._contexts[os.getpid()] = context
        return self._contexts[os.getpid()]


def _copy(floats: Any, count: int) -> NDArray[np.float32]:
    return np.frombuffer(ctypes.string_at(ctypes.cast(floats, ctypes.c_void_p), 4 * count), np.float32)


def _free(model: Any, contexts: dict[int, Any]) -> None:
    if context := contexts.get(os.getpid()):
        llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
