"""Says what an upload's events hold, for the tutor to check before she adds them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cache
from statistics import fmean

from earlybell import events as kinds
from earlybell.days import Days
from earlybell.events import AnyEvent
from earlybell.producers.memory import Contact
from earlybell.store.intake.uploads import Findings, Student, Work

MOST_LISTED = 2000


def summarise(
    findings: Findings,
    events: list[AnyEvent],
    days: Days,
    listed_as: Callable[[str], str],
    names: Mapping[str, Contact],
    known: Collection[str],
) -> None:
    """`known` are the course's students so far."""
    listed_as = cache(listed_as)
    voided = {each.target for each in events if type(each) is kinds.Void}
    students: dict[str, Student] = {}
    staff, clicked = set(), set()
    work = {
        each.assessment: Work(each.assessment, id=each.assessment)
        for each in events
        if hasattr(each, "assessment")
    }
    marks: defaultdict[str, dict[str, float | None]] = defaultdict(dict)
    handed_in: defaultdict[str, set[str]] = defaultdict(set)
    for event in sorted(events, key=lambda each: each.time):
        if event.id in voided:
            continue
        if type(event) is kinds.Title:
            work[event.assessment].title = event.title
        elif type(event) is kinds.Assessment and event.due and not event.student:
            work[event.assessment].due = days.of(event.due.timestamp())
        if not (id_ := getattr(event, "student", None)):
            continue
        if not (own := students.get(id_ := listed_as(id_))):
            name, email = names.get(id_, (None, None))
            own = students[id_] = Student(id_, name or email, is_new=id_ not in known)
        match event:
            case kinds.Activity():
                own.clicks += event.count
                clicked.add(event.time)
            case kinds.Attendance():
                own.classes += 1
                clicked.add(event.held or event.time)
            case kinds.Submission():
                handed_in[event.assessment].add(id_)
            case kinds.Mark() if not event.withheld:
                own.marks += id_ not in marks[event.assessment]
                marks[event.assessment][id_] = event.score
                work[event.assessment].has_raw_marks |= (
                    event.score is None and event.points is not None
                )
            case kinds.Enrolment() | kinds.Withdrawal():
                own.has_left = type(event) is kinds.Withdrawal
            case kinds.Staff():
                staff.add(id_)
    found = [own for id_, own in students.items() if id_ not in staff]
    for assessment, piece in work.items():
        scores = [score for id_, score in marks[assessment].items() if id_ not in staff]
        piece.submissions, piece.marks = len(handed_in[assessment] - staff), len(scores)
        shares = [score for score in scores if score is not None]
        piece.mean = fmean(shares) if shares else None
    counts = Counter({"staff": len(staff)})
    for own in found:
        counts["left" if own.has_left else "students"] += 1
        counts["new"] += own.is_new and not own.has_left
        counts.update(clicks=own.clicks, marks=own.marks, classes=own.classes)
    findings.counts |= counts
    findings.students = sorted(found, key=lambda own: own.name or own.id)[:MOST_LISTED]
    used = (each for each in work.values() if each.due or each.marks or each.submissions)
    findings.work = list(used)[:MOST_LISTED]
    if clicked:
        findings.first_day, findings.last_day = (
            days.of(end(clicked).timestamp()) for end in (min, max)
        )
