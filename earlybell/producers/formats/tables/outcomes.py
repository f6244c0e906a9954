"""Final outcomes: one rule for a table of results and for a gradebook's course total."""

from datetime import UTC, datetime

from earlybell.events import Band, Outcome
from earlybell.producers.formats.tables.members import LEFT
from earlybell.producers.formats.tables.table import NO, YES, Table
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.sheets import plain

_PASSES = YES | {
    *("pass", "passed", "p", "merit", "distinction", "completed", "complete", "competent"),
    *("bestanden", "admis", "reussi", "aprobado", "apto", "geslaagd"),
}
_FAILS = (NO - {""}).union(
    LEFT,
    ("fail", "failed", "notpassed", "nichtbestanden", "ajourne", "echec", "suspenso", "noapto"),
    ("absent", "abs", "noshow", "dns", "didnotsit", "notsubmitted", "nichterschienen", "np"),
    ("nopresentado", "ausente", "gezakt"),
)
_UNDECIDED = frozenset({"", "pending", "deferred", "inprogress", "incomplete", "tbc"})
_ROUNDING = 1e-9


def has_passed(result: str) -> bool | None:
    """What a result in words says; None if it is not decided yet."""
    word = plain(result)
    if word in _UNDECIDED:
        return None
    if word not in _PASSES and word not in _FAILS:
        raise ValueError(f'the result "{result[:40]}" is neither pass nor fail')
    return word in _PASSES


def band_of(result: str) -> Band | None:
    return "high" if plain(result) == "distinction" else None


def reaches(pass_mark: float, total: float, score: float | None) -> bool:
    """A pass mark is in the total's own units or, below 1, a share of its maximum."""
    if total == score and pass_mark > 1:  # A spreadsheet holds 56% as 0.56.
        total *= 100
    reached = total if pass_mark >= 1 or score is None else score
    return reached >= pass_mark - _ROUNDING


def state_outcome(
    table: Table,
    course: str,
    student: str,
    passed: bool,
    score: float | None,
    band: Band | None = None,
    at: datetime | None = None,
) -> None:
    snapshots = table.snapshots
    _, end = snapshots.dates(course)
    if end and not (at or table.options.as_of):
        ended = table.options.days.end(end.toordinal())
        at = datetime.fromtimestamp(int(ended), UTC) if ended < table.options.now else None
    head = snapshots.state(Topic.OUTCOME, course, student, "", f"{passed} {score} {band}", at)
    table.add(Outcome(**head, student=student, passed=passed, score=score, band=band))


def share_needs_maximum(table: Table) -> str:
    return (
        f"{table.sheet.name} does not say what its total is out of, so --pass-mark cannot be a "
        "share. Give the pass mark in points, or give --out-of."
    )
