"""The optional engine: a GGUF in llama.cpp, through its C interface."""

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from victor_edge.model import ModelUnavailable
from victor_edge.model.encoding import CONTEXT_TOKENS
from victor_edge.model.engine import check_length
from victor_edge.model.linear import Floats
from victor_edge.model.native_calls import native_call

try:
    import llama_cpp
except (OSError, RuntimeError) as error:  # Its shared library is missing or broken.
    raise ImportError(str(error)) from error

_NO_DEVICES = (ctypes.c_void_p * 1)()
_log_lock = threading.RLock()


class LlamaCppEngine:
    """Runs each pass on one thread. More would spin while they wait, and on a busy machine be many times slower."""

    def __init__(self, path: Path) -> None:
        parameters = llama_cpp.llama_model_default_params()
        parameters.n_gpu_layers = 0
        parameters.devices = ctypes.addressof(_NO_DEVICES)
        # A mapped file that someone overwrites would kill the process.
        parameters.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        with _quietly():
            llama_cpp.llama_backend_init()
            self._model: Any = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self._model:
            raise ModelUnavailable(f"{path}: llama.cpp cannot load this file; it is truncated or not a GGUF")
        self._width = llama_cpp.llama_model_n_embd(self._model)
        self._idle_contexts: list[Any] = []
        # At exit another thread may still be decoding, and the system frees the memory anyway.
        weakref.finalize(self, _free, self._model, self._idle_contexts).atexit = False

    def tokenize(self, text: str) -> list[int]:
        """By llama.cpp's own tokenizer, to check ours against."""
        data, vocabulary = text.encode(), llama_cpp.llama_model_get_vocab(self._model)
        # Given no room, llama.cpp returns minus the number of tokens.
        count = -llama_cpp.llama_tokenize(vocabulary, data, len(data), (llama_cpp.llama_token * 0)(), 0, False, False)
        ids = (llama_cpp.llama_token * count)()
        llama_cpp.llama_tokenize(vocabulary, data, len(data), ids, count, False, False)
        return list(ids)

    def states(self, ids: list[int]) -> Floats:
        check_length(ids)
        tokens = (llama_cpp.llama_token * len(ids))(*ids)
        wanted = (ctypes.c_int8 * len(ids))(*[1] * len(ids))
        batch = llama_cpp.llama_batch_get_one(tokens, len(ids))
        batch.logits = wanted
        with self._context() as context, native_call:
            memory = llama_cpp.llama_get_memory(context)  # An encoder has none.
            llama_cpp.llama_memory_clear(memory, False)
            status = (llama_cpp.llama_decode if memory else llama_cpp.llama_encode)(context, batch)
            if status:
                raise ModelUnavailable(f"llama.cpp failed with status {status}")
            data = ctypes.string_at(llama_cpp.llama_get_embeddings(context), 4 * len(ids) * self._width)
        return np.frombuffer(data, np.float32).reshape(len(ids), self._width)

    def states_by_exit(self, ids: list[int]) -> Iterator[tuple[int | None, Floats]]:
        yield None, self.states(ids)

    @contextmanager
    def _context(self) -> Iterator[Any]:
        """Lends a context that no other thread is using."""
        try:
            context = self._idle_contexts.pop()
        except IndexError:
            context = self._new_context()
        try:
            yield context
        finally:
            self._idle_contexts.append(context)

    def _new_context(self) -> Any:
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = CONTEXT_TOKENS
        parameters.n_threads = parameters.n_threads_batch = 1
        parameters.offload_kqv = parameters.op_offload = False
        parameters.embeddings = True
        parameters.pooling_type = llama_cpp.LLAMA_POOLING_TYPE_NONE
        with _quietly():
            context = llama_cpp.llama_init_from_model(self._model, parameters)
        if not context:
            raise ModelUnavailable("llama.cpp could not create a context")
        return context


@contextmanager
def _quietly() -> Iterator[None]:
    """Drops what llama.cpp logs from this thread. The log callback is global, so the host's is put back."""
    hosts_callback, hosts_data = llama_cpp.llama_log_callback(), ctypes.c_void_p()
    this_thread = threading.get_ident()

    def log(level: int, text: bytes, data: int) -> None:
        if threading.get_ident() != this_thread:
            hosts_callback(level, text, hosts_data)

    ours = llama_cpp.llama_log_callback(log)
    with native_call, _log_lock:
        llama_cpp.llama_log_get(ctypes.byref(hosts_callback), ctypes.byref(hosts_data))
        llama_cpp.llama_log_set(ours, None)
        try:
            yield
        finally:
            llama_cpp.llama_log_set(hosts_callback, hosts_data)


def _free(model: Any, contexts: list[Any]) -> None:
    with _quietly():
        for context in contexts:
            llama_cpp.llama_free(context)
        llama_cpp.llama_model_free(model)
