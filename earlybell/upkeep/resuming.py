"""Takes up a course that was set aside."""

import time

from earlybell.errors import EarlybellError
from earlybell.events import Resume
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.privacy.erasure import wait_until
from earlybell.producers.publisher import publish
from earlybell.upkeep.mending import Spares, mend, start_afresh
from earlybell.workspace import Workspace


def resume(
    workspace: Workspace, name: str, spares: Spares | None = None, afresh: bool = False
) -> None:
    """Returns once its held events are applied. If it raises, they are still held."""
    checkpoints = workspace.checkpoints
    if afresh:
        if name not in checkpoints.set_aside_courses():
            raise EarlybellError(
                f"Course {name} is not set aside, so it has no held events to start from. If it "
                "is damaged, ingest its files again first."
            )
        start_afresh(workspace.database, name)
    if left := mend(workspace.database, name, spares):
        advice = "That backup has no copy of it. Try another" if spares else "Give --backup FILE"
        raise EarlybellError(
            f"Course {name} is damaged in {left[0].what}. {advice}; or ingest the course's files "
            "again, and then give --afresh, which deletes the events that it has stored."
        )
    if not (failed := checkpoints.set_aside_courses().get(name)):
        return
    record = Resume(id=failed.failure, time=workspace.days.moment(time.time()), course=name)
    publish(workspace.log, CLOCK_SOURCE, [record])
    workspace.process_journal()
    wait_until(
        lambda: checkpoints.set_aside_courses().get(name) != failed,
        "The request is queued, but no worker has carried it out yet. Start one.",
    )
    if again := checkpoints.set_aside_courses().get(name):
        raise EarlybellError(
            f"Course {name} failed again, and stays set aside. {again.reason} Upgrade earlybell, "
            "or void the event that causes it."
        )
