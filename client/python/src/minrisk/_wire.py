"""Vectorized conversion between NumPy arrays and protobuf packed fields.

A packed field is a tag, a length, and then contiguous little-endian doubles or varints.
Concatenated messages parse as one, so a field can be appended to a serialized message.
"""

from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

Buffers = list[bytes | memoryview]

_LENGTH_DELIMITED = 2
_CONTINUATION_BIT = 0x80  # Set in each byte of a varint except the last.


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= _CONTINUATION_BIT:
        encoded.append(value & 0x7F | _CONTINUATION_BIT)
        value >>= 7
    return bytes([*encoded, value])


def count_bytes(buffers: Buffers) -> int:
    return sum(map(len, buffers))


def encode_field(field_number: int, content: Buffers) -> Buffers:
    """Encodes a length-delimited field: a message or packed values. `content` is not copied."""
    return [
        _encode_varint(field_number << 3 | _LENGTH_DELIMITED)
        + _encode_varint(count_bytes(content)),
        *content,
    ]


def pack_doubles(values: NDArray[np.float64]) -> Buffers:
    return [np.ascontiguousarray(values, "<f8").view(np.uint8).data]


def pack_signed(values: NDArray[np.intp]) -> Buffers:
    """Encodes `values` as zigzag varints, all padded to the width of the longest."""
    zigzag = (values << 1) ^ -(values < 0).astype(np.intp)
    width = len(_encode_varint(int(zigzag.max(initial=0))))
    digits = (zigzag[:, np.newaxis] >> 7 * np.arange(width)).astype(np.uint8) & 0x7F
    digits[:, :-1] |= _CONTINUATION_BIT
    return [digits.tobytes()]


def _extract_payload(message: Message, name: str) -> NDArray[np.uint8]:
    """Returns the payload of the packed field `name`, by serializing only that field."""
    single_field = type(message)()
    single_field.CopyFrom(message)
    for other_name in set(message.DESCRIPTOR.fields_by_name) - {name}:
        single_field.ClearField(other_name)
    single_field.DiscardUnknownFields()
    data = np.frombuffer(single_field.SerializeToString(), np.uint8)
    return data[np.flatnonzero(data[:10] < _CONTINUATION_BIT)[1] + 1 :] if data.size else data


def unpack_doubles(message: Message, name: str) -> NDArray[np.float64]:
    return _extract_payload(message, name).view("<f8")


def unpack_unsigned(message: Message, name: str) -> NDArray[Any]:
    data = _extract_payload(message, name).astype(np.int64)
    is_last = data < _CONTINUATION_BIT
    if is_last.all():
        return data
    starts = np.flatnonzero(np.r_[True, is_last[:-1]])
    byte_indexes = np.arange(data.size) - np.repeat(starts, np.diff(starts, append=data.size))
    return np.add.reduceat((data & 0x7F) << 7 * byte_indexes, starts)


def unpack_signed(message: Message, name: str) -> NDArray[Any]:
    zigzag = unpack_unsigned(message, name)
    values: NDArray[Any] = (zigzag >> 1) ^ -(zigzag & 1)
    return values
