"""Small ONNX models, encoded field by field so that the tests need no ONNX package."""

import numpy as np

TYPE_CODES = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7},
    **{"bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13},
}


def encode_varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + encode_varint(value >> 7)


def encode_field(number, value):
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    contents = value.encode() if isinstance(value, str) else value
    return encode_varint(number << 3 | 2) + encode_varint(len(contents)) + contents


def encode_model(operator, dtype=np.float32, shape=("batch", 3)):
    """Returns the model `y = operator(x)`. Each axis of `shape` is a length or a name."""
    axes = b"".join(encode_field(1, encode_field(1 if isinstance(axis, int) else 2, axis)) for axis in shape)
    tensor_type = encode_field(1, encode_field(1, TYPE_CODES[np.dtype(dtype).name]) + encode_field(2, axes))
    graph = encode_field(1, encode_field(1, "x") + encode_field(2, "y") + encode_field(4, operator))
    graph += encode_field(2, "test")
    for number, name in [(11, "x"), (12, "y")]:
        graph += encode_field(number, encode_field(1, name) + encode_field(2, tensor_type))
    return encode_field(1, 8) + encode_field(7, graph) + encode_field(8, encode_field(2, 17))
