"""A Moodle course's groups: the log knows them by id, and the participants list by name."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from earlybell.events import Submission
from earlybell.producers.identity.directory import LOG, PARTICIPANTS, STAFF_IN_LOG, Directory
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import digest

# The first word of a remembered item. The rest is a group's id or an assessment's.
_ADDED, _REMOVED, _NAMES, _DRAFT, _SUBMITTED = "added", "removed", "names", "draft", "submitted"
BETWEEN_NAMES = ", "
_STILL = float("inf")


class Groups:
    def __init__(self, directory: Directory, course: str) -> None:
        self._directory, self._course = directory, course
        self._shelf = directory.memory.shelf(Topic.GROUP, course)

    def note_member(self, person: str, group: str, time: float, is_added: bool) -> None:
        item = f"{_ADDED if is_added else _REMOVED} {group}"
        self._put(person, item, "", max(time, self._shelf.get((person, item), ("", time))[1]))

    def note_names(self, person: str, names: str) -> None:
        self._put(person, _NAMES, names, 0.0)

    def note_draft(self, person: str, assessment: str, group: str, time: float) -> None:
        """Only a draft's row names the group; the row for handing it in does not."""
        self._put(person, f"{_DRAFT} {assessment}", group, time)

    def note_submissions(self, submissions: list[tuple[str, str, float]]) -> None:
        """Of (person, assessment, time), those of group work are remembered."""
        shared = {assessment for _, assessment, _, _ in self._all(_DRAFT)}
        for person, assessment, time in submissions:
            if assessment in shared:
                item = f"{_SUBMITTED} {assessment}"
                _, first = self._shelf.get((person, item), ("", time))
                self._put(person, item, "", min(time, first))

    def submissions(self) -> Iterator[Submission]:
        """For each member of a group whose work someone else handed in."""
        drafts: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for person, assessment, group, _ in self._all(_DRAFT):
            drafts[assessment][person] = group
        if not drafts:
            return
        members, names = self._members(), self._names()
        noted = self._directory.memory.shelf(Topic.NAME, self._course)
        staff = {self._directory.student(id_) for id_, side in noted if side == STAFF_IN_LOG}
        for person, assessment, _, time in self._all(_SUBMITTED):
            drafted = drafts[assessment]
            own = {drafted[person]} if person in drafted else set()
            own = own or {
                id_ for id_ in set(drafted.values()) if members[id_].get(person, 0) > time
            }
            if len(own) != 1:
                continue
            group = own.pop()
            partners = {id_ for id_, until in members[group].items() if until > time}
            if not partners:  # The log begins after the groups were made.
                shared = _shared_names({id_ for id_ in drafted if drafted[id_] == group}, names)
                partners = {id_ for id_ in names if shared and shared <= names[id_]}
            partners |= {id_ for id_ in drafted if drafted[id_] == group}
            for partner in sorted(partners - {person} - staff):
                yield Submission(
                    id=digest("group", group, assessment, partner, time),
                    time=datetime.fromtimestamp(time, UTC),
                    course=self._course,
                    student=partner,
                    assessment=assessment,
                )

    def tell_namesakes_apart(self) -> None:
        """Join participants of one name to the log's users of that name, by their groups."""
        directory = self._directory
        if not (keys := directory.ambiguous(self._course)):
            return
        names = self._names()
        groups: defaultdict[str, list[set[str]]] = defaultdict(list)  # Each one's possible names.
        for own in self._members().values():
            present = {id_ for id_, until in own.items() if until == _STILL}
            if shared := _shared_names(present, names):
                for person in present:
                    groups[person].append(shared)
        for key in keys:
            sides = directory.by_side(self._course, key)
            users, listed = sides.get(LOG, set()), sides.get(PARTICIPANTS, set())
            users, listed = users - listed, listed - users
            fits = [
                (user, row)
                for user in sorted(users)
                for row in sorted(listed)
                if all(possible & names.get(row, set()) for possible in groups[user])
            ]
            for user, row in fits if len(users) == len(listed) else ():
                if sum(user == other or row == its for other, its in fits) == 1:
                    directory.join(user, row)

    def _members(self) -> defaultdict[str, dict[str, float]]:
        """For each group, until when each person was in it."""
        removed = {(person, group): time for person, group, _, time in self._all(_REMOVED)}
        members: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for person, group, _, added in self._all(_ADDED):
            until = removed.get((person, group), 0.0)
            members[group][person] = until if until > added else _STILL
        return members

    def _names(self) -> dict[str, set[str]]:
        return {
            person: set(filter(None, names.split(BETWEEN_NAMES)))
            for person, _, names, _ in self._all(_NAMES)
        }

    def _all(self, kind: str) -> Iterator[tuple[str, str, str, float]]:
        for (id_, item), (value, time) in sorted(self._shelf.items()):
            word, _, rest = item.partition(" ")
            if word == kind:
                yield self._directory.student(id_), rest, value, time

    def _put(self, person: str, item: str, value: str, time: float) -> None:
        self._directory.memory.put(Topic.GROUP, self._course, person, item, value, time)


def _shared_names(people: set[str], names: dict[str, set[str]]) -> set[str]:
    """The names of the groups that all these are in, of those whom the participants list has."""
    known = [names[person] for person in people if person in names]
    return set.intersection(*known) if known else set()
