"""The options that give what a file lacks. Any command that reads files can take them."""

import gc
import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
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
        from earlybell.intake.options import read_options

        given = asdict(self)
        given.update(columns=self._columns(), unused=self._given())
        return read_options(settings, courses, **given)

    def _given(self) -> set[str]:
        """Those that the readers must use. The columns are checked apart, one by one."""
        given = {each.name for each in fields(self) if getattr(self, each.name) != each.default}
        return given - {"columns", "timezone" if self.as_of else ""}  # --as-of is in that zone.

    def _columns(self) -> dict[str, str]:
        pairs = (pair for text in self.columns or () for pair in re.split(r",(?=\s*\w+=)", text))
        return {field.strip(): name for field, _, name in (pair.partition("=") for pair in pairs)}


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
