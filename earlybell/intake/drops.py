"""Ingests the files that appear, or change, in a watched folder."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, delete, select

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.intake.files import Receipt, ingest_paths
from earlybell.intake.stored import StoredMemory
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.files import read_paths
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.oneroster import ONEROSTER_FILES
from earlybell.producers.formats.recognition import NOT_DATA
from earlybell.producers.formats.tables.roster import NOBODY_WITHDRAWN
from earlybell.producers.memory import Listing
from earlybell.producers.parsing.inputs import is_hidden
from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.schema.intake import drops
from earlybell.workspace import Workspace

RETRY_SECONDS = 600
_UNFINISHED = (".part", ".tmp", ".filepart", ".crdownload")
_HELD_BACK = "withdrawals held back"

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


def drop_findings(connection: Connection) -> list[str]:
    """For `status`."""
    return [held] if (held := read_meta(connection, _HELD_BACK)) else []


def _take(workspace: Workspace, folder: Path, now: float) -> None:
    versions, arriving, newest = _survey(folder, now)
    with workspace.database.reading() as connection:
        taken = {row.file: row for row in connection.execute(select(drops))}
    due = {
        name
        for name, version in versions.items()
        if name not in taken
        or taken[name].version != version
        or (taken[name].problem and now - taken[name].time > RETRY_SECONDS)
    }
    is_quiet = now - newest >= workspace.settings.drop_quiet_seconds
    if not is_quiet or not (due or taken.keys() - versions.keys()):
        return
    if due & ONEROSTER_FILES and "enrollments.csv" in versions:  # Its files mean little apart.
        due |= ONEROSTER_FILES & versions.keys()
    drop = _Drop(workspace, folder, set(versions), arriving, now)
    problems = drop.ingest(due)
    with workspace.database.writing() as connection:
        connection.execute(delete(drops).where(drops.c.file.in_(taken.keys() - versions.keys())))
        put(connection, drops, [(name, versions[name], now, problems.get(name)) for name in due])
        if drop.held_back is not None:
            write_meta(connection, _HELD_BACK, drop.held_back)


def _survey(folder: Path, now: float) -> tuple[dict[str, str], list[str], float]:
    """The version of each file, the files that are being written, and the latest change."""
    versions, arriving, newest = {}, [], 0.0
    for path in folder.iterdir():
        if not is_hidden(path.name):
            stats = [each.stat() for each in (path, *path.rglob("*"))]
            changed = max(stat.st_ctime for stat in stats)  # Copying may keep an old mtime.
            if not path.name.endswith(_UNFINISHED):
                versions[path.name] = f"{sum(stat.st_size for stat in stats)} {changed}"
                newest = max(newest, changed)
            elif now - changed < DAY_SECONDS:  # An older one has been abandoned.
                arriving.append(path.name)
    return versions, arriving, newest


@dataclass
class _Drop:
    workspace: Workspace
    folder: Path
    names: set[str]
    arriving: list[str]
    now: float
    held_back: str | None = None  # Why nobody was withdrawn, or ""; None if no roster was read.

    def ingest(self, due: set[str]) -> dict[str, str]:
        """Returns the problem of each file that has one. It does not hold back the others."""
        problems: dict[str, str] = {}
        while names := due - problems.keys():
            try:
                receipt = self._ingest_together(names)
            except (EarlybellError, OSError) as error:
                problems |= dict.fromkeys(_named_in(str(error), names) or names, str(error))
            else:
                logger.info("Took %d events from %d dropped files.", receipt.events, len(names))
                for failure in receipt.failures:
                    problems |= dict.fromkeys(_named_in(failure, names), failure)
                break
        if problems:  # Their text may quote a row.
            logger.error("Files in the drop folder were not loaded. `earlybell status` says why.")
        return problems

    def _ingest_together(self, names: set[str]) -> Receipt:
        receipt = ingest_paths(
            self.workspace,
            self._paths(names),
            self._options(self.workspace.settings.drop_full_rosters),
            other_rosters=partial(self._listed_in, self.names - names),
        )
        if receipt.has_rosters:
            held = (note for note in receipt.notes if note.startswith(NOBODY_WITHDRAWN))
            self.held_back = next(held, "")
        return receipt

    def _listed_in(self, names: set[str]) -> Listing:
        """Whom these files list. Nothing else is taken from them, as it may be out of date."""
        scratch = StoredMemory(self.workspace.database, self.workspace.days)
        scratch.listing.doubts += [f"{name} is still being written" for name in self.arriving]
        data = {name for name in names if not name.lower().endswith(NOT_DATA)}
        try:
            if data:
                # The rosters come first, so no log is read.
                next(read_paths(self._paths(data), self._options(False), scratch))
        except (EarlybellError, OSError) as error:
            name = min(_named_in(str(error), data), default="another file")
            scratch.listing.doubts.append(f"{name} cannot be read, and may be a roster")
        return scratch.listing

    def _paths(self, names: set[str]) -> list[Path]:
        return [self.folder / name for name in sorted(names)]

    def _options(self, full_roster: bool) -> ReadOptions:
        settings = self.workspace.settings
        return ReadOptions(
            self.workspace.days,
            self.now,
            is_zone_set=settings.is_zone_set,
            date_order=settings.drop_date_order,
            full_roster=full_roster,
            meanings=Meanings(settings.meanings),
        )


def _named_in(message: str, names: set[str]) -> set[str]:
    """day.csv is not named in a message about monday.csv."""
    return {name for name in names if re.search(rf"(?<![\w.-]){re.escape(name)}(?!\w)", message)}
