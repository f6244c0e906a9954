"""The options that give what a file lacks. Any command that reads files can take them."""

import gc
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from earlybell.producers.chunks import ReadOptions
    from earlybell.settings import Settings


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


def _option(help_: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help_, metavar=metavar, **more)


@dataclass(frozen=True)
class Reading:
    timezone: Annotated[
        str | None, _option("The zone of times that name none.  [default: the setting]", "ZONE")
    ] = None
    date_order: Annotated[
        DateOrder | None, _option("How to read 01/02/25.", case_sensitive=False)
    ] = None
    date_language: Annotated[
        str | None, _option("The language of months' names, if they do not show it.", "CODE")
    ] = None
    year: Annotated[
        int | None, _option("The year of the newest date, if dates have none.", min=1990, max=2199)
    ] = None
    as_of: Annotated[str | None, _option("When an undated file was true.", "DATE")] = None
    decimal: Annotated[str | None, _option("The decimal mark, . or ,", "MARK")] = None
    encoding: Annotated[str, _option("The encoding of tables.", "NAME")] = "utf-8"
    columns: Annotated[
        list[str] | None, _option("Name a table's columns: student=Who,time=When.", "FIELD=NAME")
    ] = None
    out_of: Annotated[float | None, _option("The greatest mark, if none is given.", min=1e-9)] = (
        None
    )
    pass_mark: Annotated[
        float | None, _option("Make final outcomes of totals: this much passes.", min=0)
    ] = None
    full_roster: Annotated[
        bool, _option("Withdraw the students whom the rosters lack.", None, "--full-roster")
    ] = False
    allow_mass_removal: Annotated[
        bool, _option("Even if they are many.", None, "--allow-mass-removal")
    ] = False
    prefix: Annotated[str, _option("Put this before a platform's own ids.", "TEXT")] = ""

    def options(self, settings: "Settings", courses: tuple[str, ...] = ()) -> "ReadOptions":
        from earlybell.days import Days
        from earlybell.producers.chunks import ReadOptions
        from earlybell.producers.formats.meanings import Meanings
        from earlybell.producers.parsing.ids import course_id

        if self.decimal not in (None, ".", ","):
            raise EarlybellError("--decimal takes . or ,")
        days, zone = Days(settings.timezone), self._zone()
        try:
            courses = tuple(map(course_id, courses))
        except ValueError as error:
            raise EarlybellError(f"--course: {error}.") from None
        return ReadOptions(
            days,
            time.time(),
            courses,
            timezone=zone,
            is_zone_set=settings.is_zone_set,
            date_order=self.date_order,
            date_language=self._language(),
            year=self.year,
            as_of=self._as_of(zone or days.zone),
            decimal=self.decimal,
            encoding=self._codec(),
            columns=self._columns(),
            out_of=self.out_of,
            pass_mark=self.pass_mark,
            full_roster=self.full_roster,
            allow_mass_removal=self.allow_mass_removal,
            prefix=checked_prefix(self.prefix),
            meanings=Meanings(settings.meanings),
            unused=self._given(),
        )

    def _given(self) -> set[str]:
        """Those that the readers must use. The columns are checked apart, one by one."""
        given = {each.name for each in fields(self) if getattr(self, each.name) != each.default}
        return given - {"columns", "timezone" if self.as_of else ""}  # --as-of is in that zone.

    def _zone(self) -> "ZoneInfo | None":
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(self.timezone) if self.timezone else None
        except (KeyError, ValueError, OSError):
            raise EarlybellError("--timezone takes a name such as Europe/London.") from None

    def _language(self) -> str | None:
        from earlybell.producers.parsing.date_words import LANGUAGES

        if self.date_language not in (None, *LANGUAGES):
            raise EarlybellError(f"--date-language takes one of {', '.join(sorted(LANGUAGES))}.")
        return self.date_language

    def _as_of(self, zone: "ZoneInfo") -> "datetime | None":
        from datetime import datetime

        if self.as_of is None:
            return None
        try:
            moment = datetime.fromisoformat(self.as_of)
        except ValueError:
            raise EarlybellError("--as-of takes 2025-03-31 or 2025-03-31T18:00.") from None
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        if moment.year <= 2000 or moment.timestamp() > time.time() + 86_400:
            raise EarlybellError("--as-of must be after 2000, and not in the future.")
        return moment

    def _codec(self) -> str:
        import codecs

        try:
            "".encode(self.encoding)
        except LookupError:
            raise EarlybellError(f"--encoding {self.encoding} is not known. Try cp1252.") from None
        name = codecs.lookup(self.encoding).name
        return "utf-8-sig" if name == "utf-8" else name

    def _columns(self) -> dict[str, str]:
        import re

        from earlybell.producers.formats.tables.columns import HEADINGS

        pairs = (pair for text in self.columns or () for pair in re.split(r",(?=\s*\w+=)", text))
        given = {field.strip(): name for field, _, name in (pair.partition("=") for pair in pairs)}
        if wrong := [field for field, name in given.items() if field not in HEADINGS or not name]:
            raise EarlybellError(
                f"--columns takes FIELD=NAME, not {wrong[0]}. The fields: {', '.join(HEADINGS)}."
            )
        return given


def checked_prefix(prefix: str) -> str:
    if len(prefix) > 40 or not prefix.isprintable():
        raise EarlybellError("--prefix takes up to 40 characters, such as canvas-.")
    return prefix


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options. It gets them in its parameter `reading: Reading`."""
    names = [field.name for field in fields(Reading)]

    @wraps(command)
    def with_options(**given: Any) -> None:
        gc.set_threshold(50_000, 20, 100)  # A table's rows all live on, and hold no cycles.
        command(reading=Reading(**{name: given.pop(name) for name in names}), **given)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for source in (command, Reading)
        for parameter in inspect.signature(source).parameters.values()
        if parameter.name != "reading"
    ]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
