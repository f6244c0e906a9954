"""A course in its fourth week by the real clock, for tests that run the real program."""

from datetime import UTC, datetime, timedelta

COURSE, QUIET = "BIO101", "quiet-48213"
CLASS = [f"s{number:02d}" for number in range(60)]
_TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def term(quiet=True):
    """The first student comes seldom and has no mark. With `quiet`, one more has stopped coming."""

    def event(kind, ago, student=None, **fields):
        time = (_TODAY - timedelta(ago)).isoformat()
        about = {"id": f"{kind}-{len(events)}", "type": kind, "time": time, "course": COURSE}
        events.append(about | ({"student": student} if student else {}) | fields)

    events, first = [], _TODAY.date() - timedelta(21)
    event("course", 22, start=str(first), end=str(first + timedelta(70)))
    event("assessment", 22, assessment="Essay", optional=True)  # Or a blank would raise an alert.
    for number, student in enumerate(CLASS):
        event("enrolment", 22, student)
        if number:
            event("mark", 4, student, assessment="Essay", score=0.6 + number / 300)
        for ago in range(21, -1, -1):
            if (ago + number) % 7 not in ((2, 5) if number else (0, 2, 3, 5, 6)):
                event(
                    "activity",
                    ago,
                    student,
                    channel="content",
                    count=(3 + number % 5) if number else 1,
                )
    if quiet:
        event("enrolment", 22, QUIET, attributes={"region": "Far Isles"})
        for ago in 21, 20:
            event("activity", ago, QUIET, channel="forum", count=ago)
    return events
