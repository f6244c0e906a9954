"""A workload's history as a data folder, made once and copied for each run."""

import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import BUILD
from benchmarks.workload import DAYS, GRACE_MINUTES, SOURCE, ZONE, Workload
from earlybell.evaluation.replay import close_days, take_events
from earlybell.log.messages import FILE_SOURCE
from earlybell.models.blend import load_starter
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.store.state.records import Checkpoint
from earlybell.streams.core.course import Course
from earlybell.workspace import Workspace

HISTORIES = BUILD / "histories"


@contextmanager
def workspace_with_history(workload: Workload, kafka: str | None) -> Iterator[Workspace]:
    """A copy of the history, on a log of its own that is empty."""
    with TemporaryDirectory() as folder:
        shutil.copy(prepared(workload) / "earlybell.db", folder)
        settings = _settings(Path(folder), kafka=kafka, kafka_prefix=f"bench-{uuid.uuid4().hex}")
        with Workspace(settings, adopt_log=True) as workspace:
            yield workspace


def prepared(workload: Workload) -> Path:
    """Kept for as long as the workload's time zone is, which is up to six hours."""
    current = HISTORIES / f"{DAYS.start(workload.days[-1]):.0f}"
    sizes = len(workload.courses), workload.enrolments, workload.history_days, len(workload.days)
    folder = current / "-".join(map(str, (type(workload).__name__, *sizes)))
    if not folder.exists():
        for old in set(HISTORIES.glob("*")) - {current}:
            shutil.rmtree(old)
        current.mkdir(parents=True, exist_ok=True)
        started = time.monotonic()
        with TemporaryDirectory(dir=current) as scratch:
            with Workspace(_settings(Path(scratch, "data"))) as workspace:
                _store(workload, workspace)
            Path(scratch, "data").rename(folder)
        print(f"Made {folder} in {time.monotonic() - started:.0f} s.", file=sys.stderr)
    return folder


def _settings(folder: Path, **others: object) -> Settings:
    return Settings(
        data=folder, database=None, timezone=ZONE, grace_minutes=GRACE_MINUTES, **others
    )


def _store(workload: Workload, workspace: Workspace) -> None:
    """Closed through the eve of the first busy day. Only that eve is scored."""
    # Live courses that are days behind would be closed as the worker starts.
    source, eve = SOURCE if len(workload.days) == 1 else FILE_SOURCE, workload.days[0] - 1
    for events in workload.history():
        publish(workspace.log, source, events)
    take_events(workspace)
    lease, offset = workspace.checkpoints.take(0)
    checkpoint = Checkpoint(offset)
    for name in workload.courses:
        course = Course(name, DAYS, workspace.checkpoints)
        course.head.closed = course.head.scored = eve - 1
        course.save(checkpoint, stale=False)
    workspace.checkpoints.save(lease, checkpoint, (), time.time())
    starter, spared, usual = load_starter(), workload.absentees(), workspace.settings
    close_days(workspace, starter, {name: eve for name in workload.courses if name not in spared})
    workspace.settings = usual.model_copy(update={"alert_floor": 1.0})
    close_days(workspace, starter, dict.fromkeys(spared, eve))
    workspace.settings = usual
    workspace.rescore()
