"""A backup's form: a first line, then one zstd stream of length-prefixed MessagePack parts."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_128

from earlybell.errors import EarlybellError
from earlybell.store import schema

FORMAT = 1
MAGIC = b"earlybell backup "
_LARGEST_PART_BYTES = 1 << 30


class Heading(Struct, tag="heading"):
    store_format: int
    taken: float
    erasures_only: bool


class Rows(Struct, tag="rows"):
    table: str
    columns: list[str]
    rows: list[tuple[Any, ...]]


class Unprocessed(Struct, tag="unprocessed"):
    """A message of the journal that no checkpoint covers."""

    source: str
    lines: bytes


class _End(Struct, tag="end"):
    digest: bytes  # Of all that comes before.


Part = Rows | Unprocessed
_decoder = msgspec.msgpack.Decoder(Heading | Part | _End)


def write_parts(file: BinaryIO, heading: Heading, parts: Iterable[Part]) -> None:
    file.write(MAGIC + b"%d\n" % FORMAT)
    digest = xxh3_128()
    with zstandard.ZstdCompressor().stream_writer(file, closefd=False) as stream:

        def write(part: Struct) -> None:
            body = msgspec.msgpack.encode(part)
            digest.update(body)
            stream.write(len(body).to_bytes(4) + body)

        write(heading)
        for part in parts:
            write(part)
        write(_End(digest.digest()))


def read_parts(file: BinaryIO, name: str) -> tuple[Heading, Iterator[Part]]:
    """Nothing in it may be trusted until the parts have been read to their end."""
    first = file.readline(40)
    if not first.startswith(MAGIC):
        raise EarlybellError(f"{name} is not a backup that `earlybell backup` wrote.")
    newer = EarlybellError(f"{name} was written by a newer earlybell. Restore it with that one.")
    if first != MAGIC + b"%d\n" % FORMAT:
        raise newer if first.removeprefix(MAGIC).strip().isdigit() else damaged(name)
    parts = _checked(file, name)
    if not isinstance(heading := next(parts, None), Heading):
        raise damaged(name)
    if heading.store_format > schema.FORMAT:
        raise newer
    return heading, parts


def damaged(name: str) -> EarlybellError:
    return EarlybellError(f"{name} is damaged or cut short. Nothing was changed.")


def _checked(file: BinaryIO, name: str) -> Iterator[Any]:
    stream, digest = zstandard.ZstdDecompressor().stream_reader(file, closefd=False), xxh3_128()
    try:
        while 0 < (size := int.from_bytes(stream.read(4))) < _LARGEST_PART_BYTES:
            part = _decoder.decode(body := stream.read(size))
            if part == _End(digest.digest()):
                return
            if isinstance(part, _End):
                break
            digest.update(body)
            yield part
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError):
        raise damaged(name) from None
    raise damaged(name)
