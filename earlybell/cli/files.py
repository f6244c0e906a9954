"""ingest and convert."""

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from earlybell.cli.options import Courses, Data, Kafka, Paths, settings_from, split_commas
from earlybell.cli.output import printable, progress, say
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from earlybell.producers.reading import Chunk

_REJECTIONS_SHOWN = 5


class _Count:
    """What reading made of the files."""

    def __init__(self) -> None:
        self.events = self.rejected = 0
        self.skipped: Counter[str] = Counter()

    def add(self, chunk: "Chunk", shown: int | None = _REJECTIONS_SHOWN) -> None:
        for rejection in chunk.rejections[
            : None if shown is None else max(0, shown - self.rejected)
        ]:
            say(printable(f"Rejected {rejection.place}: {rejection.reason}"))
        self.events += len(chunk.events)
        self.rejected += len(chunk.rejections)
        self.skipped += chunk.skipped

    def closing(self, head: str) -> str:
        why = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
        skipped = f"{self.skipped.total():,} skipped" + (f" ({why})" if why else "")
        return f"{head}, {skipped}, {self.rejected:,} rejected"


def ingest(paths: Paths, course: Courses = None, data: Data = None, kafka: Kafka = None) -> None:
    """Put files into the log. Without Kafka, return once they are scored."""
    from earlybell.days import Days
    from earlybell.log.messages import FILE_SOURCE
    from earlybell.producers.files import read_paths
    from earlybell.producers.publisher import Backfill
    from earlybell.producers.reading import ReadOptions
    from earlybell.store.rejections import keep_aside
    from earlybell.workspace import Workspace

    settings, count = settings_from(data=data, kafka=kafka), _Count()
    chunks = read_paths(
        paths, ReadOptions(Days(settings.timezone), time.time(), split_commas(course))
    )
    with Workspace(settings) as workspace:
        workspace.process_journal()  # What a killed run left must not be counted as this one's.
        before = workspace.results(FILE_SOURCE)
        backfill = Backfill(workspace.log, FILE_SOURCE, workspace.days)
        with progress("Reading") as advance:
            for chunk in chunks:
                backfill.publish(chunk.events)
                if chunk.rejections:
                    with workspace.database.writing() as connection:
                        keep_aside(connection, chunk.rejections, time.time())
                count.add(chunk)
                advance(chunk.progress)
        backfill.close(time.time(), settings.grace_minutes * 60)
        with progress("Scoring") as advance:
            workspace.process_journal(advance)
        results = workspace.results(FILE_SOURCE) - before
    count.rejected += results["rejected"]
    applied = f"{results['applied']:,} applied, {results['duplicate']:,} duplicate"
    print(count.closing(f"{count.events:,} published" if settings.kafka else applied))
    if count.rejected:
        say("Rejected input is kept: `earlybell rejected` lists it.")
        if not count.events:
            raise EarlybellError("Nothing in the files could be used.")


def convert(paths: Paths, course: Courses = None, data: Data = None) -> None:
    """Print the events that ingest would publish, as JSON Lines."""
    from earlybell.days import Days
    from earlybell.events import encoder
    from earlybell.producers.files import read_paths
    from earlybell.producers.reading import ReadOptions

    settings, count = settings_from(data=data), _Count()
    with progress("Reading") as advance:
        for chunk in read_paths(
            paths, ReadOptions(Days(settings.timezone), time.time(), split_commas(course))
        ):
            sys.stdout.buffer.write(encoder.encode_lines(chunk.events))
            count.add(chunk, shown=None)
            advance(chunk.progress)
    say(count.closing(f"{count.events:,} converted"))
    if count.rejected and not count.events:
        raise EarlybellError("Nothing in the files could be used.")
