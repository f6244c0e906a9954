"""students, alerts and scores."""

import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earlybell.cli.courses import warn_of_set_aside
from earlybell.cli.options import Courses, Data, Format, Formatted, split_commas, store_in
from earlybell.cli.output import printable, say, show
from earlybell.errors import DamagedState, EarlybellError

if TYPE_CHECKING:
    from earlybell.store.engine.database import Database


def students(course: Courses = None, form: Formatted = Format.TABLE, data: Data = None) -> None:
    """List each enrolment's current risk and status, the highest risk first."""
    from earlybell.days import Days
    from earlybell.store.cases import listings

    database, courses = _open(data, course)
    today = Days(database.timezone()).of(time.time())
    with database.reading() as connection:
        rows = listings.students(connection, courses, today)
    columns = (
        *("course", "student", *_if_any(rows, "name"), "status", "band", "rank"),
        *(*_risk_if_calibrated(rows), "activity", "last_active"),
        *(*_if_any(rows, "attendance", "next_deadline"), "as_of"),
    )
    show(
        rows,
        listings.STUDENT_FIELDS,
        form,
        in_table=columns,
        if_empty="No students yet. `earlybell ingest` reads files of events.",
    )


def alerts(
    course: Courses = None,
    only_open: Annotated[
        bool, typer.Option("--open", help="Only those whose case is open.")
    ] = False,
    form: Formatted = Format.TABLE,
    data: Data = None,
) -> None:
    """List alerts with their reasons, oldest first."""
    from earlybell.days import Days
    from earlybell.store.cases import listings

    database, courses = _open(data, course)
    with database.reading() as connection:
        rows = listings.alerts(connection, Days(database.timezone()), courses, only_open)
    show_alerts(rows, form)


def show_alerts(rows: list[dict[str, Any]], form: Format = Format.TABLE) -> None:
    from earlybell.store.cases.listings import ALERT_FIELDS

    show(
        [row | {"day": row["time"][:10]} for row in rows] if form is Format.TABLE else rows,
        ALERT_FIELDS,
        form,
        in_table=(
            *("day", "course", "student", *_if_any(rows, "name"), "band"),
            *(*_risk_if_calibrated(rows), "status", "reasons"),
        ),
        if_empty="No alerts. One needs a reason, such as a long silence or missed work.",
    )


def scores(course: Courses = None, form: Formatted = Format.CSV, data: Data = None) -> None:
    """List the risk that each student had at the end of each day."""
    import numpy as np

    from earlybell.days import iso
    from earlybell.evaluation.stored_scores import FIELDS, score_columns
    from earlybell.store.state.checkpoints import Checkpoints

    database, courses = _open(data, course)
    checkpoints = Checkpoints(database)

    def plain(column: np.ndarray) -> list[Any]:
        if column.dtype.kind == "f":
            column = np.where(np.isnan(column), np.array(None), column.astype(float).round(8))
        return list(column.tolist())

    def rows() -> Iterator[dict[str, Any]]:
        for name in courses or checkpoints.course_names():
            try:
                columns = score_columns(checkpoints, name)
            except DamagedState as error:
                say(printable(str(error)))
                continue
            if columns:
                values = {field: plain(columns[field]) for field in FIELDS}
                values["date"] = list(map(cache(iso), values["date"]))
                for row in zip(*values.values(), strict=True):
                    yield dict(zip(FIELDS, row, strict=True))

    show(rows(), FIELDS, form, if_empty="No day has been closed yet.")


def _open(data: Data, course: Courses) -> tuple["Database", tuple[str, ...]]:
    from earlybell.store.state.checkpoints import Checkpoints

    database, courses = store_in(data), split_commas(course)
    if unknown := sorted(set(courses) - set(Checkpoints(database).course_names())):
        raise EarlybellError(f"There is no course {', '.join(unknown)} in {database.name}.")
    warn_of_set_aside(database, courses)
    return database, courses


def _if_any(rows: list[dict[str, Any]], *fields: str) -> list[str]:
    return [name for name in fields if any(row[name] is not None for row in rows)]


def _risk_if_calibrated(rows: list[dict[str, Any]]) -> tuple[str, ...]:
    """The starter model's risk ranks students; it is not their chance of failing here."""
    return () if any(row["model"].startswith("starter") for row in rows) else ("risk",)
