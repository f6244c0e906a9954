"""Takes a student or a course out of the agents' tables, as part of a checkpoint."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, select, update

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import (
    cases,
    course_codes,
    courses,
    day_chunks,
    day_scores,
    fact_chunks,
    outbox,
    standings,
)
from earlybell.store.schema.site import steps
from earlybell.store.state.blobs import SCORE_FIELDS, is_intact, pack_scores, unpack_scores
from earlybell.store.state.records import Erasure, Parting, Removal
from earlybell.store.state.set_aside import release


def erase_students(connection: Connection, erasures: Sequence[Erasure]) -> None:
    for course, rows, students, cases_in in erasures:
        connection.execute(
            delete(standings).where(standings.c.course == course, standings.c.student.in_(students))
        )
        if cases_in:
            _delete_cases(connection, (cases.c.course == cases_in) & cases.c.student.in_(students))
        rewritten = []
        for _, day, model, blob in connection.execute(
            select(day_scores).where(day_scores.c.course == course)
        ).all():
            if not is_intact(blob):  # Nobody can be picked out of it, and nothing read from it.
                of_day = day_scores.c.course == course, day_scores.c.day == day
                connection.execute(delete(day_scores).where(*of_day))
                continue
            scores = unpack_scores(blob)
            kept = scores[~np.isin(scores["row"], rows)]
            rewritten.append(
                (course, day, model, pack_scores(*(kept[name] for name in SCORE_FIELDS)))
            )
        put(connection, day_scores, rewritten)


def remove_courses(connection: Connection, removals: Sequence[Removal]) -> None:
    release(connection, [removal.course for removal in removals])
    for course, heir in removals:
        for table in courses, course_codes, fact_chunks, day_chunks, day_scores, standings:
            connection.execute(delete(table).where(table.c.course == course))
        if heir:
            connection.execute(update(cases).where(cases.c.course == course).values(course=heir))
        else:
            _delete_cases(connection, cases.c.course == course)


def part_courses(connection: Connection, partings: Sequence[Parting]) -> None:
    for course, heir, ids, students in partings:
        for table, case in (cases, cases.c.id), (steps, steps.c.alert):
            is_theirs = (table.c.course == course) & among(table.c.student, students)
            moving = update(table).where(among(case, ids) | is_theirs)
            connection.execute(moving.values(course=heir))


def _delete_cases(connection: Connection, which: ColumnElement[bool]) -> None:
    connection.execute(delete(outbox).where(outbox.c.alert.in_(select(cases.c.id).where(which))))
    connection.execute(delete(cases).where(which))
