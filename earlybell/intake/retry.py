"""Reads rejected input again."""

import time
from collections.abc import Sequence

from earlybell.intake.receiver import Receiver
from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.formats.items import read_item
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.translation import Translation
from earlybell.store.intake.rejections import KeptAside, discard
from earlybell.store.intake.sources import Right, Source, all_sources
from earlybell.workspace import Workspace


def retry_rejected(
    workspace: Workspace, chosen: Sequence[KeptAside], correction: bytes | None = None
) -> dict[str, str]:
    """Publishes what now gives events. Returns why each of the rest, which stay, does not.

    A source's input is held to the rights that the source has now.
    """
    with workspace.database.reading() as connection:
        sources = {source.name: source for source in all_sources(connection)}
    settings, failures = workspace.settings, {}
    meanings = Meanings(settings.meanings)
    readings: dict[str, Translation] = {}
    mended: dict[str, tuple[Source, Chunk]] = {}
    for kept in chosen:
        # Input with no token came from a file or straight from Kafka, and so from the operator.
        source = sources.get(kept.source) or Source(kept.source, "", 0, None, tuple(Right))
        if source.name not in readings:
            options = ReadOptions(
                workspace.days,
                time.time(),
                is_zone_set=settings.is_zone_set,
                prefix=source.prefix,
                meanings=meanings,
            )
            readings[source.name] = Translation(options, source.name)
        out = readings[source.name]
        read_item(kept.text if correction is None else correction, kept.place, out)
        if why := _why_unused(chunk := out.take()):
            failures[kept.id] = kept.reason if correction is None else why
        else:
            mended[kept.id] = source, chunk
    Receiver(workspace).receive([*mended.values()])
    failures |= {id_: why for id_, (_, chunk) in mended.items() if (why := _why_unused(chunk))}
    with workspace.database.writing() as connection:
        discard(connection, [kept.id for kept in chosen if kept.id not in failures])
    return failures


def _why_unused(chunk: Chunk) -> str | None:
    return next(iter([*(each.reason for each in chunk.rejections), *chunk.skipped]), None)
