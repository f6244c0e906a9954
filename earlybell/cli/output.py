"""Results go to stdout, progress to stderr."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from earlybell.cli.options import Format
from earlybell.errors import printable as printable
from earlybell.tables import cell_text, write_csv

_LEAST_LAST_WIDTH = 30


def say(message: str) -> None:
    print(message, file=sys.stderr)


def show(
    rows: Iterable[Mapping[str, Any]],
    fields: Sequence[str],
    form: Format,
    in_table: Sequence[str] = (),
    if_empty: str = "",
) -> None:
    if form is Format.CSV:
        write_csv(sys.stdout, fields, rows)
    elif form is Format.JSON:
        print("[" + ",\n ".join(json.dumps(row) for row in rows) + "]")
    elif table := [
        [printable(cell_text(row[name])) for name in in_table or fields] for row in rows
    ]:
        _print_table([[name.replace("_", " ") for name in in_table or fields], *table])
    elif if_empty:
        say(if_empty)


def _print_table(table: list[list[str]]) -> None:
    """On a terminal the last column wraps. Rich's tables take seconds for a large course."""
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)][:-1]
    room = max(_LEAST_LAST_WIDTH, shutil.get_terminal_size().columns - sum(widths))
    is_terminal, lines = sys.stdout.isatty(), list[str]()
    for *cells, last in table:
        start = "".join(map(str.ljust, cells, widths))
        wrapped = textwrap.wrap(last, room) if is_terminal else [last]
        lines.append((start + f"\n{' ' * len(start)}".join(wrapped)).rstrip())
    print("\n".join(lines))


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. Silent unless stderr is a terminal."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bars:
        task = bars.add_task(description, total=1)
        yield lambda share: bars.update(task, completed=share)
