"""The stored form of state: a format number, compressed MessagePack, and a checksum."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_digest

from earlybell.errors import EarlybellError

FORMAT = 2
T = TypeVar("T")

_CHECKSUM_BYTES = 8
_COMPRESS_FROM_BYTES = 512
_SCORE = np.dtype([("row", "<i4"), ("risk", "<f4"), ("disengaging", "<f4")])
_DAMAGED = "The stored state is damaged: {}. Restore the latest backup."


class _Codecs(threading.local):
    """Making a context costs more than using it, and one cannot be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()
_decoder: Callable[[Any], msgspec.msgpack.Decoder[Any]] = cache(msgspec.msgpack.Decoder)


def pack(value: object, compress: bool = True) -> bytes:
    body = msgspec.msgpack.encode(value)
    compress = compress and len(body) >= _COMPRESS_FROM_BYTES
    blob = bytes((FORMAT, compress)) + (_codecs.compress(body) if compress else body)
    return blob + xxh3_64_digest(blob)


def unpack(blob: bytes, shape: type[T]) -> T:
    if len(blob) < 2 or blob[0] != FORMAT:
        raise EarlybellError("The stored state is damaged, or from a newer earlybell.")
    blob, checksum = blob[:-_CHECKSUM_BYTES], blob[-_CHECKSUM_BYTES:]
    if xxh3_64_digest(blob) != checksum:
        raise EarlybellError(_DAMAGED.format("its checksum does not match"))
    try:
        value: T = _decoder(shape).decode(_codecs.decompress(blob[2:]) if blob[1] else blob[2:])
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise EarlybellError(_DAMAGED.format(error)) from error
    return value


def pack_scores(rows: np.ndarray, risk: np.ndarray, disengaging: np.ndarray) -> bytes:
    scores = np.empty(len(rows), _SCORE)
    scores["row"], scores["risk"], scores["disengaging"] = rows, risk, disengaging
    return pack(scores.tobytes(), compress=False)


def unpack_scores(blob: bytes) -> np.ndarray:
    """Records of `row`, `risk` and `disengaging`."""
    return np.frombuffer(unpack(blob, bytes), _SCORE)
