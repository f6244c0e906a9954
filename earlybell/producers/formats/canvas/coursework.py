"""What Canvas's Live Events say of assignments, marks and course totals."""

from typing import Any

from earlybell.events import AnyEvent, Assessment, Mark, Submission, Title, Total
from earlybell.producers.chunks import Skip
from earlybell.producers.formats.translation import (
    MARK_ID,
    SUBMISSION_ID,
    Translation,
    number,
    share,
)
from earlybell.producers.parsing.ids import LONGEST_ID, text_of

_HANDED_IN_ONLINE = (
    *("online", "media_recording", "discussion_topic", "student_annotation", "external_tool"),
)

Json = dict[str, Any]


def is_handed_in_online(submission_types: str) -> bool:
    return any(kind in submission_types for kind in _HANDED_IN_ONLINE)


def assignment_events(body: Json, head: Json, assignment: str, out: Translation) -> list[AnyEvent]:
    kinds = str(body.get("submission_types") or "online")
    events: list[AnyEvent] = [
        Assessment(
            **head,
            assessment=assignment,
            due=out.time(body["due_at"], "due_at") if body.get("due_at") else None,
            weight=min(1e6, max(0.0, number(body.get("points_possible")) or 0.0)),
            optional=body.get("workflow_state") in ("unpublished", "deleted"),
            offline=not is_handed_in_online(kinds),
        )
    ]
    if title := text_of(body.get("title"))[:LONGEST_ID]:
        events.append(Title(**_part_of(head, "/title"), assessment=assignment, title=title))
    return events


def grade_events(body: Json, head: Json) -> list[AnyEvent]:
    """`head` also has the student and the assessment."""
    score, is_complete = number(body.get("score")), body.get("grading_complete")
    most, grade = number(body.get("points_possible")), body.get("grade")
    mark = _part_of(head, MARK_ID)
    if score is None:
        events: list[AnyEvent] = []
        if body.get("old_score") is not None:
            events.append(Mark(**mark, withheld=True))
        # There is no `excused` field, but only excused work counts as graded without a score.
        if is_complete is True and not grade:
            events.append(Assessment(**_part_of(head, "/excused"), exempt=True))
        if events:
            return events
    elif body.get("muted") is True or is_complete is False:
        return [Mark(**mark, withheld=True)]
    elif (marked := share(score, most)) is not None:
        return [Mark(**mark, score=marked)]
    elif most is None and grade not in ("complete", "incomplete"):
        return [Mark(**mark, points=min(1e9, max(-1e9, score)))]
    elif grade != "incomplete":
        return [Submission(**_part_of(head, SUBMISSION_ID))]  # It is worth no points.
    raise Skip("grading without a score")


def course_total(body: Json, head: Json) -> Total:
    """`current_score` is the percentage that the student sees, of posted marks only."""
    return Total(**head, score=share(body.get("current_score"), 100))


def _part_of(head: Json, suffix: str) -> Json:
    return head | {"id": head["id"] + suffix}
