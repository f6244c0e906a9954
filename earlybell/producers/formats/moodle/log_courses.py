"""Finds the course of each row of Moodle's log report, most of whose rows name none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Skip
from earlybell.producers.formats.clicks import Clicks
from earlybell.producers.formats.moodle.names import FRONT_PAGE
from earlybell.producers.formats.translation import NO_COURSE
from earlybell.producers.parsing.ids import LONGEST_ID
from earlybell.producers.snapshots import Snapshots

COURSE_HEADINGS = ("course", "kurs", "cours", "curso", "corso", "disciplina", "curs", "cursus")
_NO_COURSE = frozenset({"", "0", FRONT_PAGE})
# People reach an activity from its course's page, so the page that they last saw is a vote.
_VISIT_SECONDS, _FEWEST_VOTES, _MAJORITY = 1800, 3, 0.8


class Whereabouts(NamedTuple):
    """What a row shows of its course. Any of it may be empty."""

    course: str
    title: str  # The course's.
    activity: str  # A module's id, or else its title.


def courses_of(
    rows: Sequence[Whereabouts], clicks: Clicks, snapshots: Snapshots, file: str
) -> list[str | Skip]:
    """One for each of the deeds in `clicks`."""
    directory, prefix = snapshots.directory, snapshots.options.prefix
    titled: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.course and row.title:
            titled[row.title].add(row.course)
    named = {title: min(ids) if len(ids) == 1 else "" for title, ids in titled.items()}
    own = [row.course or named.get(row.title, row.title) for row in rows]
    ids = set(own) - _NO_COURSE
    if len(ids) > 1:
        homes = _homes(own, [row.activity for row in rows], clicks)
        own = [id_ or homes.get(row.activity, "") for id_, row in zip(own, rows, strict=True)]
        chosen = {id_: prefix + id_[:LONGEST_ID] for id_ in ids}
    else:
        only = _only_course(ids, any(row.course in ids for row in rows), snapshots, file)
        if only is None and own and set(own) <= {""}:
            raise EarlybellError(f"{file} names no course. Give --course.")
        chosen = dict.fromkeys(("", *ids), only) if only else {}
    for title, its in titled.items():
        for id_ in its & chosen.keys():
            directory.memory.contacts.titles[directory.course(chosen[id_])] = title
    unknown, outside = Skip("whose course the log does not show"), Skip(NO_COURSE)
    return [
        directory.course(chosen[id_]) if id_ in chosen else outside if id_ else unknown
        for id_ in own
    ]


def _only_course(ids: set[str], is_id: bool, snapshots: Snapshots, file: str) -> str | None:
    """The course of a log that shows one at most, by its id or only by its title."""
    directory, given = snapshots.directory, snapshots.options.only_course
    own = next((snapshots.options.prefix + id_[:LONGEST_ID] for id_ in ids), None)
    if own is None or not is_id:
        return given or own
    # A number picks a course, and so does a name that a roster has given to another.
    if not given or given.isdecimal() or directory.course(own) != own:
        return own
    if (other := directory.log_courses.setdefault(given, own)) != own:
        raise EarlybellError(
            f"--course {given} would name both course {other} and course {own} ({file}). "
            "Leave it out, or give the number of one."
        )
    return given


def _homes(courses: list[str], activities: list[str], clicks: Clicks) -> dict[str, str]:
    """An activity is in the one course that all its visitors are in, or that they came from."""
    seen: defaultdict[int, set[str]] = defaultdict(set)
    visitors: defaultdict[str, set[int]] = defaultdict(set)
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    last: dict[int, tuple[str, float]] = {}
    for instant, deed, user in zip(*(each.tolist() for each in clicks.timeline()), strict=True):
        if courses[deed] not in _NO_COURSE:
            seen[user].add(courses[deed])
            last[user] = courses[deed], instant
        elif activity := activities[deed]:
            visitors[activity].add(user)
            if user in last and instant - last[user][1] <= _VISIT_SECONDS:
                votes[activity][last[user][0]] += 1
    homes = {}
    for activity, users in visitors.items():
        known = [seen[user] for user in users if user in seen]
        possible = set.intersection(*known) if known else set()
        own = votes[activity]
        ((best, count),) = own.most_common(1) or [("", 0)]
        if len(possible) == 1:
            homes[activity] = possible.pop()
        elif count >= max(_FEWEST_VOTES, _MAJORITY * own.total()):
            homes[activity] = best
    return homes | {
        activity: id_ for activity, id_ in zip(activities, courses, strict=True) if activity and id_
    }
