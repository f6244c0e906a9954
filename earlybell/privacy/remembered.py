"""What the readers remember of a person (producers/memory.py), in words."""

from typing import Any

from earlybell.days import Days
from earlybell.producers.memory import OUT, Topic

SUBJECTS = {
    Topic.LISTED: "The id that stands for this one",
    Topic.LINK: "Another id",
    Topic.INFERRED: "An id that a platform joined to yours",
    Topic.ZEROS: "This id with its leading zeros",
    Topic.NAME: "Your name, as used to match files",
    Topic.WAITING: "Work whose course is not yet known",
    Topic.SECTION: "Your enrolments in Canvas",
    Topic.GROUP: "Groups and group work",
    Topic.PLACE: "What Moodle's downloads show",
    Topic.LOGIN: "Your address as a member of staff",
    Topic.FORMER_STAFF: "No longer on the course's staff",
    Topic.LEAVER: "A roster says that you left",
    Topic.SYNCED: "What the learning platform said",
    Topic.ENROLMENT: "Enrolment",
    Topic.MARK: "Mark",
    Topic.TOTAL: "Course total",
    Topic.ATTENDANCE: "Attendance",
    Topic.DUE: "Your own deadline",
    Topic.SUSPENDED: "Suspended in a gradebook",
    Topic.OUTCOME: "Final result",
}


def remembered_in_words(row: dict[str, Any], days: Days) -> dict[str, Any]:
    subject = SUBJECTS.get(row["topic"], row["topic"].capitalize())
    details = [each for each in _details(row["topic"], row["item"], row["value"], days) if each]
    return {"fact": subject, "details": ", ".join(details)} | {
        name: row[name] for name in ("course", "student", "time")
    }


def _details(topic: str, item: str, value: str, days: Days) -> list[str]:
    def moment(instant: str) -> str:
        found = days.moment(float(instant))
        return f"{found.day} {found:%b %Y, %H:%M}"

    words = ["" if each == "None" else each for each in value.split()]
    match topic, words:
        case Topic.OUTCOME, [passed, score, band]:
            result = "passed" if passed == "True" else "did not pass"
            return [result, score and f"with {_percent(score)}", band and f"in the {band} band"]
        case Topic.TOTAL, [score, points]:
            return [score and _percent(score), points and _points(points)]
        case Topic.MARK, [*doubt, "points", points]:
            return [item, _points(points), *doubt]
        case Topic.MARK, ["withheld"]:
            return [item, "hidden or taken back"]
        case Topic.MARK, [*doubt, score]:
            return [item, _percent(score), *doubt]
        case Topic.DUE, [due, weight, optional, offline, exempt]:
            flags = {"optional": optional, "not handed in online": offline, "excused": exempt}
            own = [name for name, flag in flags.items() if flag == "True"]
            return [item, due and f"due {moment(due)}", weight and f"weight {weight}", *own]
        case Topic.ENROLMENT, ["in", _, *role]:  # The second word is a checksum.
            return ["enrolled", *role]
        case Topic.ENROLMENT, [said] if said == OUT:
            return ["left"]
        case Topic.ATTENDANCE, _:
            held, _, session = item.partition(" ")
            return [value, f"class of {moment(held)}", session]
        case Topic.SYNCED, [due] if " asked " in item:
            return [
                f"work {item.partition(' asked ')[2]}",
                f"checked for the deadline of {moment(due)}",
            ]
    return [item, value]


def _percent(score: str) -> str:
    return f"{float(score) * 100:.4g}%"


def _points(points: str) -> str:
    return f"{float(points):g} points"
