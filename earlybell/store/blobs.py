"""The stored form of state: a format number, then compressed MessagePack."""

from typing import TypeVar

import msgspec
import numpy as np
import zstandard

from earlybell.errors import EarlybellError

FORMAT = 1
T = TypeVar("T")

_COMPRESS_FROM_BYTES = 512
_SCORE = np.dtype([("row", "<i4"), ("risk", "<f4"), ("disengaging", "<f4")])


def pack(value: object, compress: bool = True) -> bytes:
    body = msgspec.msgpack.encode(value)
    if compress and len(body) >= _COMPRESS_FROM_BYTES:
        return bytes((FORMAT, True)) + zstandard.compress(body, 1)
    return bytes((FORMAT, False)) + body


def unpack(blob: bytes, shape: type[T]) -> T:
    if blob[:1] != bytes((FORMAT,)):
        raise EarlybellError("The stored state is damaged, or from a newer earlybell.")
    try:
        body = zstandard.decompress(blob[2:]) if blob[1] else blob[2:]
        return msgspec.msgpack.decode(body, type=shape)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise EarlybellError(f"The stored state is damaged: {error}") from error


def pack_scores(rows: np.ndarray, risk: np.ndarray, disengaging: np.ndarray) -> bytes:
    scores = np.empty(len(rows), _SCORE)
    scores["row"], scores["risk"], scores["disengaging"] = rows, risk, disengaging
    return pack(scores.tobytes(), compress=False)


def unpack_scores(blob: bytes) -> np.ndarray:
    """Records of `row`, `risk` and `disengaging`."""
    return np.frombuffer(unpack(blob, bytes), _SCORE)
