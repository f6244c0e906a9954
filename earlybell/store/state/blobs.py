"""The stored form of state: a format number, compressed MessagePack, and a checksum."""

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_digest

from earlybell.errors import DamagedState

FORMAT = 3  # It only adds fields to format 2, which is read with their defaults.
T = TypeVar("T")

_CHECKSUM_BYTES = 8
_COMPRESS_FROM_BYTES = 512
SCORE_FIELDS = "row", "risk", "disengaging", "next_deadline"
_SCORE = np.dtype([(name, "<i4" if name == "row" else "<f4") for name in SCORE_FIELDS])
_SCORE_IN_FORMAT_2 = np.dtype(_SCORE.descr[:3])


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


def is_intact(blob: bytes) -> bool:
    return xxh3_64_digest(blob[:-_CHECKSUM_BYTES]) == blob[-_CHECKSUM_BYTES:]


def is_damaged_copy(damaged: bytes, intact: bytes) -> bool:
    """Whether the two were written as the same blob: either body or checksum has survived."""
    body, checksum = slice(-_CHECKSUM_BYTES), slice(-_CHECKSUM_BYTES, None)
    return is_intact(intact) and any(damaged[part] == intact[part] for part in (body, checksum))


def unpack(blob: bytes, shape: type[T]) -> T:
    if blob and blob[0] > FORMAT:
        raise DamagedState("The stored state is damaged, or from a newer earlybell.")
    if not is_intact(blob):
        raise DamagedState("The stored state is damaged: its checksum does not match.")
    body = blob[2:-_CHECKSUM_BYTES]
    try:
        value: T = _decoder(shape).decode(_codecs.decompress(body) if blob[1] else body)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise DamagedState(f"The stored state is damaged: {error}.") from error
    return value


def pack_scores(*columns: np.ndarray) -> bytes:
    """Takes a column for each of SCORE_FIELDS."""
    return pack(_scores(*columns).tobytes(), compress=False)


def unpack_scores(blob: bytes) -> np.ndarray:
    """Records of SCORE_FIELDS. `next_deadline` is NaN where no deadline was ahead."""
    packed = unpack(blob, bytes)
    if blob[0] > 2:
        return np.frombuffer(packed, _SCORE)
    old = np.frombuffer(packed, _SCORE_IN_FORMAT_2)
    return _scores(old["row"], old["risk"], old["disengaging"], np.full(len(old), np.nan))


def _scores(*columns: np.ndarray) -> np.ndarray:
    scores = np.empty(len(columns[0]), _SCORE)
    for name, column in zip(SCORE_FIELDS, columns, strict=True):
        scores[name] = column
    return scores


def score_fields(record: tuple[Any, ...], digits: int) -> dict[str, float | None]:
    """One of those records as people are shown it, without its row."""
    named = zip(SCORE_FIELDS[1:], record[1:], strict=True)
    return {name: None if math.isnan(value) else round(value, digits) for name, value in named}
