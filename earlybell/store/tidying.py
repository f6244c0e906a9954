"""Deletes what has no reason to stay, whether or not a retention period is set."""

import logging

from sqlalchemy import Connection, delete, func, select

from earlybell.days import DAY_SECONDS
from earlybell.store.intake.remembered import mark_changed
from earlybell.store.schema.core import cases, models, outbox, rejections, trainings, withheld
from earlybell.store.schema.intake import remembered
from earlybell.store.schema.people import access_changes
from earlybell.store.schema.site import attempts, credentials, handling
from earlybell.store.workers import delete_old_reports

REJECTED_BYTES = 256 << 20  # For each source.
_ROW_BYTES = 500  # What a rejection takes besides its text, or a little more.
TRAININGS_KEPT, MODELS_KEPT = 100, 10
WAITING_DAYS, WITHHELD_DAYS, ACCESS_CHANGES_DAYS = 365, 90, 365

logger = logging.getLogger(__name__)


def tidy(connection: Connection, now: float) -> None:
    connection.execute(delete(credentials).where(credentials.c.expires <= now))
    connection.execute(delete(withheld).where(withheld.c.time < now - WITHHELD_DAYS * DAY_SECONDS))
    long_ago = now - ACCESS_CHANGES_DAYS * DAY_SECONDS
    connection.execute(delete(access_changes).where(access_changes.c.time < long_ago))
    queued = outbox.c.destination == attempts.c.destination, outbox.c.alert == attempts.c.alert
    connection.execute(delete(attempts).where(~select(outbox).where(*queued).exists()))
    has_case = select(cases).where(cases.c.id == handling.c.alert).exists()
    connection.execute(delete(handling).where(~has_case))
    old = remembered.c.topic == "waiting", remembered.c.time < now - WAITING_DAYS * DAY_SECONDS
    if connection.execute(delete(remembered).where(*old)).rowcount:
        mark_changed(connection)
    _trim_trainings_and_models(connection)
    _trim_rejections(connection)
    delete_old_reports(connection, now)


def _trim_trainings_and_models(connection: Connection) -> None:
    latest = select(trainings.c.id).order_by(trainings.c.started.desc()).limit(TRAININGS_KEPT)
    connection.execute(delete(trainings).where(trainings.c.id.not_in(latest)))
    versions = select(models.c.version).limit(MODELS_KEPT)
    served = versions.where(models.c.promoted.is_not(None)).order_by(models.c.promoted.desc())
    newest = versions.order_by(models.c.created.desc())
    connection.execute(
        delete(models).where(models.c.version.not_in(served), models.c.version.not_in(newest))
    )


def _trim_rejections(connection: Connection) -> None:
    own = rejections.c
    with_newer = func.sum(func.length(own.text) + _ROW_BYTES).over(
        partition_by=own.source, order_by=(own.time.desc(), own.id)
    )
    sized = select(own.id, with_newer.label("size")).subquery()
    beyond = select(sized.c.id).where(sized.c.size > REJECTED_BYTES)
    if deleted := connection.execute(delete(rejections).where(own.id.in_(beyond))).rowcount:
        logger.warning("Rejected input is over its limit: the oldest %d are deleted.", deleted)
