"""status: why do I see no alerts?"""

import json
import time
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from earlybell.cli.options import Data, Format, store_in
from earlybell.cli.output import printable, show

_REASONS_SHOWN = 15


class Form(StrEnum):
    TEXT = "text"
    JSON = "json"


def status(
    form: Annotated[
        Form, typer.Option("--format", case_sensitive=False, help="JSON cuts no list short.")
    ] = Form.TEXT,
    data: Data = None,
) -> None:
    """Say what has come in, what is missing, and why there may be no alerts."""
    from earlybell.intake.status import read_status

    found = read_status(store_in(data), time.time())
    if form is Form.JSON:
        print(json.dumps(asdict(found), indent=1))
        return
    print(f"Model: {found.model}")
    fields: tuple[str, ...]
    if found.sources:
        print("\nSources")
        fields = ("name", "state", "applied", "duplicate", "skipped", "rejected", "last_event")
        show(map(asdict, found.sources), fields, Format.TABLE)
    if found.connectors:
        print("\nConnectors")
        fields = ("name", "platform", "syncing", "last_sync")
        show(map(asdict, found.connectors), fields, Format.TABLE)
    if found.workers:
        print("\nWorkers")
        rows = (asdict(each) | {"partitions": len(each.partitions or [])} for each in found.workers)
        fields = ("name", "state", "partitions", "events_a_second", "lag", "last_heard")
        show(rows, fields, Format.TABLE)
    if found.courses:
        print("\nCourses")
        rows = (asdict(each) | {"unmatched": len(each.unmatched)} for each in found.courses)
        fields = ("course", "live", "as_of", "students", "open_alerts", "unmatched", "lacks")
        show(rows, fields, Format.TABLE)
    counted = {f"Skipped from {each.name}": each.skip_reasons for each in found.sources}
    for title, counts in (counted | {"Rejected": found.rejection_reasons}).items():
        if counts:
            print(f"\n{printable(title)}")
            for reason, count in list(counts.items())[:_REASONS_SHOWN]:
                print(printable(f"{count:>10,}  {reason}"))
    if found.findings:
        print("\nFindings", *(printable(f"- {each}") for each in found.findings), sep="\n")
