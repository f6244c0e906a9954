"""Takes a student or a course out of the agents' tables, as part of a checkpoint."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, select, update

from earlybell.store.blobs import pack_scores, unpack_scores
from earlybell.store.database import put
from earlybell.store.records import Erasure, Removal
from earlybell.store.schema.core import (
    cases,
    courses,
    day_chunks,
    day_scores,
    fact_chunks,
    outbox,
    standings,
)


def erase_students(connection: Connection, erasures: Sequence[Erasure]) -> None:
    for course, rows, students in erasures:
        connection.execute(
            delete(standings).where(standings.c.course == course, standings.c.student.in_(students))
        )
        _delete_cases(connection, (cases.c.course == course) & cases.c.student.in_(students))
        rewritten = []
        for _, day, model, blob in connection.execute(
            select(day_scores).where(day_scores.c.course == course)
        ):
            scores = unpack_scores(blob)
            kept = scores[~np.isin(scores["row"], rows)]
            rewritten.append(
                (course, day, model, pack_scores(kept["row"], kept["risk"], kept["disengaging"]))
            )
        put(connection, day_scores, rewritten)


def remove_courses(connection: Connection, removals: Sequence[Removal]) -> None:
    for course, heir in removals:
        for table in courses, fact_chunks, day_chunks, day_scores, standings:
            connection.execute(delete(table).where(table.c.course == course))
        if heir:
            connection.execute(update(cases).where(cases.c.course == course).values(course=heir))
        else:
            _delete_cases(connection, cases.c.course == course)


def _delete_cases(connection: Connection, which: ColumnElement[bool]) -> None:
    connection.execute(delete(outbox).where(outbox.c.alert.in_(select(cases.c.id).where(which))))
    connection.execute(delete(cases).where(which))
