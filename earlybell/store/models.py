"""Model versions, which of them serves, and the trainings that made them."""

import uuid
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import Database, put
from earlybell.store.schema.core import models, trainings

LEASE_SECONDS = 60


class Version(NamedTuple):
    version: str
    created: float
    promoted: float | None
    note: str


class Training(NamedTuple):
    id: str
    started: float
    lease_ends: float
    result: str | None  # "promoted", "kept back", "skipped" or "failed".
    message: str | None
    data: str | None


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database

    def champion(self) -> str | None:
        """None while the starter model serves."""
        with self._database.reading() as connection:
            return _champion(connection)

    def stored(self, version: str) -> bytes:
        with self._database.reading() as connection:
            stored = connection.scalar(select(models.c.stored).where(models.c.version == version))
        if stored is None:
            raise EarlybellError(f"There is no model {version}. `earlybell models` lists them.")
        return bytes(stored)

    def versions(self) -> list[Version]:
        query = select(*(models.c[name] for name in Version._fields)).order_by(models.c.created)
        with self._database.reading() as connection:
            return [Version(*row) for row in connection.execute(query)]

    def add(self, version: str, stored: bytes, note: str, now: float) -> None:
        with self._database.writing() as connection:
            put(connection, models, [(version, now, None, note, stored)], replace=False)

    def promote(self, version: str, now: float) -> None:
        with self._database.writing() as connection:
            latest = connection.scalar(select(func.max(models.c.promoted))) or 0
            promoted = max(now, latest + 0.001)  # Whatever this machine's clock says.
            connection.execute(
                update(models).where(models.c.version == version).values(promoted=promoted)
            )

    def roll_back(self) -> str | None:
        """Withdraw the champion. Returns the one before it, which now serves."""
        with self._database.writing() as connection:
            version = _champion(connection)
            if version is None:
                raise EarlybellError("The starter model is serving: there is nothing to roll back.")
            connection.execute(
                update(models).where(models.c.version == version).values(promoted=None)
            )
            return _champion(connection)

    def begin_training(self, now: float, unless_since: float | None = None) -> str | None:
        """A training's id; or None if one is running, or one began after `unless_since`."""
        running = trainings.c.result.is_(None)
        with self._database.writing() as connection:
            connection.execute(
                update(trainings)
                .where(running, trainings.c.lease_ends < now)
                .values(result="failed", message="Its process was killed, or stopped answering.")
            )
            recent = (
                running if unless_since is None else running | (trainings.c.started > unless_since)
            )
            if connection.scalar(select(func.count()).where(recent)):
                return None
            id_ = uuid.uuid4().hex
            connection.execute(
                insert(trainings).values(id=id_, started=now, lease_ends=now + LEASE_SECONDS)
            )
            return id_

    def renew(self, training: str, now: float) -> bool:
        return self._update(training, lease_ends=now + LEASE_SECONDS)

    def end_training(
        self, training: str, result: str, message: str, data: str | None = None
    ) -> bool:
        """False if it had been ended already."""
        return self._update(training, result=result, message=message, data=data)

    def trainings(self, most: int = 20) -> list[Training]:
        """Newest first."""
        query = select(trainings).order_by(trainings.c.started.desc()).limit(most)
        with self._database.reading() as connection:
            return [Training(*row) for row in connection.execute(query)]

    def _update(self, training: str, **values: object) -> bool:
        running = update(trainings).where(trainings.c.id == training, trainings.c.result.is_(None))
        with self._database.writing() as connection:
            return bool(connection.execute(running.values(**values)).rowcount)


def _champion(connection: Connection) -> str | None:
    promoted = select(models.c.version).where(models.c.promoted.is_not(None))
    version: str | None = connection.scalar(promoted.order_by(models.c.promoted.desc()).limit(1))
    return version
