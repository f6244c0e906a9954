"""Ingests the files that appear, or change, in a watched folder."""

import asyncio
import logging
import time
from dataclasses import replace
from pathlib import Path

from sqlalchemy import delete, select

from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.intake.files import ingest_paths
from earlybell.producers.inputs import is_hidden
from earlybell.producers.meanings import Meanings
from earlybell.producers.reading import ReadOptions
from earlybell.store.database import put
from earlybell.store.schema.intake import drops
from earlybell.workspace import Workspace

RETRY_SECONDS = 600
_UNFINISHED = (".part", ".tmp", ".filepart", ".crdownload")

logger = logging.getLogger(__name__)


async def watch_drops(workspace: Workspace, folder: Path) -> None:
    while True:
        try:
            await asyncio.to_thread(take_drop, workspace, folder, time.time())
        except StoreUnavailable:
            pass  # /ready tells of it, and the files stay.
        except Exception:  # A bad night's files must not stop the agents.
            logger.exception("The drop folder %s could not be read.", folder)
        await asyncio.sleep(workspace.settings.drop_quiet_seconds / 2)


def take_drop(workspace: Workspace, folder: Path, now: float) -> None:
    """Ingest what has changed, all together, once nothing has been written for a while."""
    with workspace.database.exclusively("drops") as has_turn:
        if has_turn:
            _take(workspace, folder, now)


def _take(workspace: Workspace, folder: Path, now: float) -> None:
    settings, versions, newest = workspace.settings, {}, 0.0
    for path in folder.iterdir():
        if not is_hidden(path.name) and not path.name.endswith(_UNFINISHED):
            stats = [each.stat() for each in (path, *path.rglob("*"))]
            changed = max(stat.st_ctime for stat in stats)  # Copying may keep an old mtime.
            versions[path.name] = f"{sum(stat.st_size for stat in stats)} {changed}"
            newest = max(newest, changed)
    with workspace.database.reading() as connection:
        taken = {row.file: row for row in connection.execute(select(drops))}
    due = sorted(
        name
        for name, version in versions.items()
        if name not in taken
        or taken[name].version != version
        or (taken[name].problem and now - taken[name].time > RETRY_SECONDS)
    )
    if now - newest < settings.drop_quiet_seconds or not (due or taken.keys() - versions.keys()):
        return
    options = ReadOptions(
        workspace.days,
        now,
        is_zone_set=settings.is_zone_set,
        date_order=settings.drop_date_order,
        full_roster=settings.drop_full_rosters,
        meanings=Meanings(settings.meanings),
    )

    def problem_with(names: list[str], options: ReadOptions = options) -> str | None:
        try:
            receipt = ingest_paths(workspace, [folder / name for name in names], options)
        except (EarlybellError, OSError) as error:
            return str(error)
        logger.info("Took %d events from %d dropped files.", receipt.events, len(names))
        return None

    problems: dict[str, str | None] = dict.fromkeys(due)
    if due and (problem := problem_with(due)):
        logger.error("The drop was not taken. `earlybell status` says why.")  # It may quote a row.
        # A file that is named in the message must not hold back the others.
        culprits = [name for name in due if name in problem] or due
        others = [name for name in due if name not in culprits]
        # The rosters that remain may be only part of the whole.
        partial = replace(options, full_roster=False)
        problems = dict.fromkeys(others, problem_with(others, partial) if others else None)
        problems |= dict.fromkeys(culprits, problem)
    with workspace.database.writing() as connection:
        connection.execute(delete(drops).where(drops.c.file.in_(taken.keys() - versions.keys())))
        put(connection, drops, [(name, versions[name], now, problems[name]) for name in due])
