"""ingest and convert."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.cli.courses import warn_of_set_aside
from earlybell.cli.file_options import Reading, reads_files
from earlybell.cli.options import Data, Kafka, settings_from, split_commas
from earlybell.cli.output import printable, progress, say
from earlybell.cli.process import collect_seldom

if TYPE_CHECKING:
    from earlybell.cli.scorer import Scorer
    from earlybell.intake.files import Receipt
    from earlybell.producers.chunks import Chunk, ReadOptions
    from earlybell.settings import Settings
    from earlybell.workspace import Workspace

_REJECTIONS_SHOWN, _REASONS_SHOWN = 5, 20

Files = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Files of any format, or folders or zips of them."),
]
Course = Annotated[
    list[str] | None,
    typer.Option(
        "--course",
        metavar="ID",
        help="Only this course; or the course of files that name none. May be repeated.",
    ),
]


@reads_files
def ingest(
    reading: Reading, paths: Files, course: Course = None, data: Data = None, kafka: Kafka = None
) -> None:
    """Load files of any known format. Without Kafka, return once they are scored."""
    from earlybell.cli.scorer import Scorer

    collect_seldom()
    settings = settings_from(data=data, kafka=kafka)
    try:
        with Scorer(settings, paths) as scorer:
            _ingest(settings, paths, reading.options(settings, split_commas(course)), scorer)
    except KeyboardInterrupt:
        say("Stopped part-way. Run the same command again to finish: nothing is counted twice.")
        raise


def _ingest(
    settings: "Settings", paths: list[Path], options: "ReadOptions", scorer: "Scorer"
) -> None:
    from earlybell.intake.files import ingest_paths
    from earlybell.log.messages import FILE_SOURCE
    from earlybell.producers.parsing.inputs import must_exist
    from earlybell.workspace import Workspace

    shown = 0
    for path in paths:  # Before a store is made for them.
        must_exist(path)
    with Workspace(settings) as workspace:
        _finish_earlier_run(workspace)
        before = workspace.results(FILE_SOURCE)
        scorer.get_ready()
        with progress("Reading") as advance:

            def watch(chunk: "Chunk") -> None:
                nonlocal shown
                shown += _tell(chunk, _REJECTIONS_SHOWN - shown)
                advance(chunk.progress)

            receipt = ingest_paths(workspace, paths, options, watch, on_published=scorer.begin)
        with progress("Scoring") as advance:
            gc.collect()  # What the readers left. Done at exit, it would keep the user waiting.
            scorer.wait(advance)
            workspace.process_journal(advance)
        results = workspace.results(FILE_SOURCE) - before
        warn_of_set_aside(workspace.database)
    receipt.rejected += results["rejected"]
    if results["skipped"]:
        receipt.skipped["voided or forgotten"] = results["skipped"]
    applied = f"{results['applied']:,} applied, {results['duplicate']:,} duplicate"
    print(summary(receipt, f"{receipt.events:,} published" if settings.kafka else applied))
    for change in receipt.access:
        say(printable(change))
    if receipt.rejected:
        say("Rejected input is kept: `earlybell rejected` lists it.")
    receipt.fail_if_unread()


def _finish_earlier_run(workspace: "Workspace") -> None:
    """What a stopped run left must not be counted as this one's."""
    from earlybell.log.messages import FILE_SOURCE
    from earlybell.words import plural

    before = workspace.results(FILE_SOURCE)
    with progress("Catching up") as advance:
        workspace.process_journal(advance)
    if left := (workspace.results(FILE_SOURCE) - before)["applied"]:
        say(f"First applied {plural(left, 'event')} that an earlier run left.")


@reads_files
def convert(reading: Reading, paths: Files, course: Course = None, data: Data = None) -> None:
    """Print the events that ingest would publish, as JSON Lines."""
    from earlybell.events import encoder
    from earlybell.intake.files import Receipt, preview_paths

    collect_seldom()
    settings, receipt = settings_from(data=data), Receipt()
    with progress("Reading") as advance:
        for chunk in preview_paths(
            settings, paths, reading.options(settings, split_commas(course))
        ):
            sys.stdout.buffer.write(encoder.encode_lines(chunk.events))
            _tell(chunk, len(chunk.rejections))
            receipt.add(chunk)
            advance(chunk.progress)
    say(summary(receipt, f"{receipt.events:,} converted"))
    receipt.fail_if_unread()


def _tell(chunk: "Chunk", most_rejections: int) -> int:
    """Returns how many rejections it showed."""
    for note in chunk.notes:
        say(printable(note))
    for rejection in (shown := chunk.rejections[:most_rejections]):
        say(printable(f"Rejected {rejection.place}: {rejection.reason}"))
    return len(shown)


def summary(receipt: "Receipt", head: str) -> str:
    reasons = receipt.skipped.most_common()
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons[:_REASONS_SHOWN])
    why += ", and more that `earlybell status` lists" if reasons[_REASONS_SHOWN:] else ""
    skipped = f"{receipt.skipped.total():,} skipped" + (f" ({why})" if why else "")
    return printable(f"{head}, {skipped}, {receipt.rejected:,} rejected")
