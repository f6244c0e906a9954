"""Reads rejected input again."""

import time
from collections.abc import Sequence

from earlybell.intake.receiver import Receiver
from earlybell.producers.items import read_item
from earlybell.producers.meanings import Meanings
from earlybell.producers.reading import ReadOptions
from earlybell.producers.translation import Translation
from earlybell.store.rejections import KeptAside, discard
from earlybell.store.sources import all_sources
from earlybell.workspace import Workspace


def retry_rejected(
    workspace: Workspace, chosen: Sequence[KeptAside], correction: bytes | None = None
) -> dict[str, str]:
    """Publishes what now gives events. Returns why each of the rest, which stay, does not."""
    with workspace.database.reading() as connection:
        prefixes = {source.name: source.prefix for source in all_sources(connection)}
    meanings, mended, failures = Meanings(workspace.settings.meanings), [], {}
    readings: dict[str, Translation] = {}
    for kept in chosen:
        if kept.source not in readings:
            prefix = prefixes.get(kept.source, "")
            options = ReadOptions(workspace.days, time.time(), prefix=prefix, meanings=meanings)
            readings[kept.source] = Translation(options, kept.source)
        out = readings[kept.source]
        read_item(kept.text if correction is None else correction, kept.place, out)
        chunk = out.take()
        if why := [*(each.reason for each in chunk.rejections), *chunk.skipped]:
            failures[kept.id] = kept.reason if correction is None else why[0]
        else:
            mended.append((kept.source, chunk))
    Receiver(workspace).receive(mended)
    with workspace.database.writing() as connection:
        discard(connection, [kept.id for kept in chosen if kept.id not in failures])
    return failures
