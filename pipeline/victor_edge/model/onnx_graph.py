"""Writing an ONNX graph. The `onnx` package would double our start-up time, and we need only five of its messages.

The field numbers are those of https://github.com/onnx/onnx/blob/main/onnx/onnx.proto.
"""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

INPUT = "states"
"""The name of a graph's one input, a float tensor."""

_IR_VERSION = 11
_OPSETS = {"": 23, "com.microsoft": 1}
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2
_VARINT, _LENGTH_DELIMITED, _FIXED_32 = 0, 2, 5

Value = str | NDArray
"""The name of a node's output, or a constant. An empty name leaves an optional input out."""

Message = list[bytes]
"""A protobuf message in pieces, so that nesting it does not copy the weights."""


class Graph:
    def __init__(self) -> None:
        self._fields: Message = _text(2, "victor-edge")
        self._names = 0

    def add(self, operator: str, *inputs: Value, **attributes: float) -> str:
        """Adds a node and returns the name of its output. An operator may start with its domain and a dot."""
        return self.add_with_outputs(1, operator, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, operator: str, *inputs: Value, **attributes: float) -> list[str]:
        domain, _, name = operator.rpartition(".")
        outputs = [self._new_name() for _ in range(count)]
        node = _text(4, name) + _text(7, domain)
        for value in inputs:
            node += _text(1, value if isinstance(value, str) else self.constant(value))
        for output in outputs:
            node += _text(2, output)
        for key, number in attributes.items():
            node += _nested(5, _attribute(key, number))
        self._fields += _nested(1, node)
        return outputs

    def constant(self, array: NDArray) -> str:
        name = self._new_name()
        tensor = _integer(2, _ELEMENT_TYPES[array.dtype.name]) + _text(8, name) + _nested(9, [array.tobytes()])
        for size in array.shape:
            tensor += _integer(1, size)
        self._fields += _nested(5, tensor)
        return name

    def serialize(self, outputs: Sequence[str]) -> bytes:
        graph = self._fields + _nested(11, _float_tensor(INPUT))
        for output in outputs:
            graph += _nested(12, _float_tensor(output))
        model = _integer(1, _IR_VERSION) + _nested(7, graph)
        for domain, version in _OPSETS.items():
            model += _nested(8, _text(1, domain) + _integer(2, version))
        return b"".join(model)

    def _new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"


def integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def _attribute(name: str, number: float) -> Message:
    if isinstance(number, float):
        return [*_text(1, name), _key(2, _FIXED_32), struct.pack("<f", number), *_integer(20, _FLOAT_ATTRIBUTE)]
    return _text(1, name) + _integer(3, number) + _integer(20, _INT_ATTRIBUTE)


def _float_tensor(name: str) -> Message:
    return _text(1, name) + _nested(2, _nested(1, _integer(1, _ELEMENT_TYPES["float32"])))


def _integer(field: int, number: int) -> Message:
    """For numbers that are not negative."""
    return [_key(field, _VARINT) + _varint(number)]


def _text(field: int, text: str) -> Message:
    return _nested(field, [text.encode()])


def _nested(field: int, message: Message) -> Message:
    return [_key(field, _LENGTH_DELIMITED) + _varint(sum(map(len, message))), *message]


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first. A byte's top bit says that more follow."""
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
