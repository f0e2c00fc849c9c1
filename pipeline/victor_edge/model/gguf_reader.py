"""Reading a GGUF's metadata and tensors. The `gguf` package's reader would take most of our start-up time."""

import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from victor_edge.model import ModelUnavailable

BLOCK = 32
"""How many weights share a scale in Q4_0 and Q8_0."""

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_DEFAULT_ALIGNMENT = 32
_UINT8, _STRING, _ARRAY = 0, 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
# By ggml's number for a type: its name, how an item is stored, and how many weights an item holds.
_TENSOR_TYPES: dict[int, tuple[str, np.dtype, int]] = {
    0: ("F32", np.dtype("<f4"), 1),
    1: ("F16", np.dtype("<f2"), 1),
    2: ("Q4_0", np.dtype([("scale", "<f2"), ("codes", "u1", BLOCK // 2)]), BLOCK),
    8: ("Q8_0", np.dtype([("scale", "<f2"), ("codes", "i1", BLOCK)]), BLOCK),
}


class Tensor(NamedTuple):
    """Weights as the file stores them. A matrix has a row for each output, as in PyTorch."""

    kind: str
    data: NDArray

    def rows(self, indices: list[int]) -> "Tensor":
        return Tensor(self.kind, self.data.take(indices, axis=0))

    def codes(self) -> NDArray[np.int8]:
        """Of a quantized tensor, with an axis for the weights of a block."""
        return self.data["codes"] if self.kind == "Q8_0" else unpack_q4_0(self.data["codes"], axis=-1)

    def scales(self) -> NDArray[np.float32]:
        """Of a quantized tensor: one for each block."""
        return self.data["scale"].astype(np.float32)

    def dequantize(self) -> NDArray[np.float32]:
        if self.kind in ("F32", "F16"):
            return self.data.astype(np.float32)
        return (self.codes() * self.scales()[..., None]).reshape(*self.data.shape[:-1], -1)


def unpack_q4_0(packed: NDArray[np.uint8], axis: int) -> NDArray[np.int8]:
    """A block lies along `axis`, with its first half in the low four bits, and its second half in the high four."""
    return np.concatenate([packed & 15, packed >> 4], axis).view(np.int8) - 8


class _TensorInfo(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: int
    offset: int


class GGUF:
    """A file's metadata, and its tensors on request. Raises ModelUnavailable if it is missing or damaged.

    Nothing is mapped into memory, since a mapped file that someone overwrites would kill the process. `start` is
    where in the file it begins, for a model that was joined to another.
    """

    def __init__(self, path: Path, start: int = 0) -> None:
        if not path.is_file():
            raise ModelUnavailable(f"{path}: no such model file")
        self.path, self._start = path, start
        with self._open() as file:
            self._stat = os.fstat(file.fileno())
            file.seek(start)
            if file.read(4) != _MAGIC or _read(file, "I")[0] not in _VERSIONS:
                raise ValueError("unknown header")
            tensors, entries = _read(file, "QQ")
            self.metadata: dict[str, Any] = dict(self._entry(file) for _ in range(entries))
            """Arrays are lists, except that an array of bytes is `bytes`."""
            self._tensors = [self._tensor_info(file) for _ in range(tensors)]
            self._header_size = file.tell() - start
            self._data_start = start + self._aligned(self._header_size)
            self.size = self._stat.st_size

    def read_tensors(self) -> dict[str, Tensor]:
        with self._open() as file:
            now = os.fstat(file.fileno())
            if (now.st_size, now.st_mtime_ns) != (self._stat.st_size, self._stat.st_mtime_ns):
                raise ModelUnavailable(f"{self.path}: the file changed while it was being loaded")
            return {info.name: self._tensor(file, info) for info in self._tensors}

    def with_strings(self, strings: dict[str, str]) -> bytes:
        """The file's bytes from `start` on, with new text for some of its keys. No tensor is touched."""
        content = self.path.read_bytes()
        header = content[self._start : self._start + self._header_size]
        for key, text in strings.items():
            header = header.replace(_string_entry(key, self.metadata[key]), _string_entry(key, text))
        return header.ljust(self._aligned(len(header)), b"\0") + content[self._data_start :]

    def _aligned(self, size: int) -> int:
        alignment = self.metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
        return math.ceil(size / alignment) * alignment

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise ModelUnavailable(f"{self.path}: {error.strerror}") from error
        except (ArithmeticError, LookupError, MemoryError, TypeError, ValueError, struct.error) as error:
            raise ModelUnavailable(f"{self.path}: cannot load this file; it is truncated or not a GGUF") from error

    def _bytes(self, file: BinaryIO, size: int) -> bytes:
        # A damaged size must not make us ask for more memory than the file could fill.
        data = file.read(min(size, self._stat.st_size))
        if len(data) < size:
            raise ValueError("the file ends early")
        return data

    def _strings(self, file: BinaryIO, count: int) -> list[str]:
        # A vocabulary holds tens of thousands, so this loop calls no function of ours.
        read, unpack = file.read, struct.Struct("<Q").unpack
        return [read(unpack(read(8))[0]).decode() for _ in range(count)]

    def _entry(self, file: BinaryIO) -> tuple[str, Any]:
        [key] = self._strings(file, 1)
        [kind] = _read(file, "I")
        if kind != _ARRAY:
            return key, self._values(file, kind, 1)[0]
        return key, self._values(file, *_read(file, "IQ"))

    def _values(self, file: BinaryIO, kind: int, count: int) -> list[Any] | bytes:
        if kind == _STRING:
            return self._strings(file, count)
        item = np.dtype(f"<{_NUMBERS[kind]}")
        data = self._bytes(file, count * item.itemsize)
        return data if kind == _UINT8 else np.frombuffer(data, item).tolist()

    def _tensor_info(self, file: BinaryIO) -> _TensorInfo:
        [name] = self._strings(file, 1)
        [rank] = _read(file, "I")
        shape = np.frombuffer(self._bytes(file, 8 * rank), "<u8").tolist()
        return _TensorInfo(name, tuple(reversed(shape)), *_read(file, "IQ"))

    def _tensor(self, file: BinaryIO, info: _TensorInfo) -> Tensor:
        if info.kind not in _TENSOR_TYPES:
            raise ModelUnavailable(
                f"{self.path}: {info.name} is not Q4_0, Q8_0, F16 or F32, so it needs `engine: llama.cpp`"
            )
        kind, item, weights_per_item = _TENSOR_TYPES[info.kind]
        shape = (*info.shape[:-1], info.shape[-1] // weights_per_item)
        file.seek(self._data_start + info.offset)
        data = self._bytes(file, math.prod(shape) * item.itemsize)
        return Tensor(kind, np.frombuffer(data, item).reshape(shape))


def _string_entry(key: str, text: str) -> bytes:
    name, value = key.encode(), text.encode()
    return struct.pack("<Q", len(name)) + name + struct.pack("<IQ", _STRING, len(value)) + value


def _read(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
