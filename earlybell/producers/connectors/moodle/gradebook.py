"""A Moodle course's assessments, marks and totals. The rules are those of deploy/moodle."""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from earlybell.producers.connectors.moodle import replies
from earlybell.producers.connectors.records import EXCUSED, Contents, Refused, Result, Total, Work

_DEADLINES = frozenset({"duedate", "timeclose", "deadline", "submissionend"})
_NUMERIC_RANGE = re.compile(r"-?[\d.,]+&ndash;[\d.,]+")  # A scale's range has its words.
_NO_RANGE = "&ndash;"  # An item that takes only text.
# Left out of the total: it is excluded, or is the lowest in a category that drops it.
_DROPPED = "dropped"
_PASS_ICON = re.compile(r'title="(Pass|Fail)"')


class Activities(NamedTuple):
    """A course's assignments and quizzes."""

    assignments: list[replies.Assignment]
    quizzes: list[replies.Quiz]
    flags: dict[int, list[replies.Flags]]  # By assignment.


class Gradebook:
    def __init__(
        self,
        course: replies.Course,
        activities: Activities,
        sections: list[replies.Section],
        grades: list[replies.UserGrades],
    ) -> None:
        self._course, self._activities, self._grades = course, activities, grades
        self._modules = {module.id: module for each in sections for module in each.modules}
        self._restricted = {
            module.id
            for section in sections
            for module in section.modules
            if section.availabilityinfo or '"type"' in (module.availability or "")
        }
        self._items = {_id_of(item): item for own in grades for item in own.gradeitems}
        if any(item.gradeneedsupdate for item in self._items.values()):
            raise Refused("Moodle has not finished recalculating the course's gradebook.")

    def add_to(self, contents: Contents, students: set[str]) -> None:
        contents.work = list({each.id: each for each in self._work()}.values())
        by_id = {work.id: work for work in contents.work}
        for own in self._grades:
            if (student := str(own.userid)) not in students:
                continue
            for item in own.gradeitems:
                if item.itemtype == "course":
                    contents.totals[student] = self._total(item, own.gradeitems)
                elif work := by_id.get(_id_of(item)):
                    if item.graderaw is not None:
                        result = contents.results[student, work.id] = self._result(item, work)
                        if not work.offline:  # Of a quiz, this is when it was last attempted.
                            result.submitted = item.gradedatesubmitted or result.submitted
                    elif item.status == _DROPPED:
                        contents.own_dates[student, work.id] = EXCUSED

    def _work(self) -> Iterator[Work]:
        """What comes later replaces the gradebook's account of it."""
        for id_, item in self._items.items():
            if _is_marked_by_someone(item):
                module = self._modules.get(item.cmid or 0)
                dates = module.dates if module else []
                due = next((each.timestamp for each in dates if each.dataid in _DEADLINES), None)
                title, optional = unescape(item.itemname or ""), self._is_optional(item.cmid)
                yield Work(id_, title, due, _maximum(item), optional, offline=True)
        for task in self._activities.assignments:
            yield self._activity(task.cmid, task.name, task.duedate, task.grade)._replace(
                offline=bool(task.nosubmissions)
            )
        for quiz in self._activities.quizzes:
            yield self._activity(quiz.coursemodule, quiz.name, quiz.timeclose, quiz.grade)

    def _activity(self, module: int, name: str, due: int, most: float) -> Work:
        out_of = most if most > 0 else None
        return Work(str(module), unescape(name), due or None, out_of, self._is_optional(module))

    def _is_optional(self, module: int | None) -> bool:
        return self._is_hidden(module) or module in self._restricted

    def _is_hidden(self, module: int | None) -> bool:
        return module is not None and not (
            module in self._modules and self._modules[module].visible
        )

    def _result(self, item: replies.GradeItem, work: Work) -> Result:
        is_unseen = self._is_hidden(item.cmid) if item.cmid else not self._course.showgrades
        if is_unseen or item.gradeishidden or item.status == _DROPPED:
            return Result(marked=item.gradedategraded, withheld=True)
        # A course may keep the range out of its report. Then only an activity says what it is.
        most = work.out_of if item.rangeformatted is None else _maximum(item)
        if most is None:  # A step of a scale shows that the work was done, but is no number.
            return Result(submitted=item.gradedategraded, withheld=not item.gradedategraded)
        assert item.graderaw is not None
        return Result(None, item.graderaw - item.grademin, most, item.gradedategraded)

    def _total(self, total: replies.GradeItem, items: list[replies.GradeItem]) -> Total:
        """Unless a site says otherwise, Moodle shows no total that has a hidden item in it."""
        verdict = _PASS_ICON.search(total.gradeformatted)
        is_number = total.rangeformatted is None or _maximum(total) is not None
        final = (
            total.graderaw - total.grademin if total.graderaw is not None and is_number else None
        )
        is_hidden = any(item.gradeishidden and item.status != _DROPPED for item in items)
        shown = final if self._course.showgrades and not is_hidden else None
        return Total(shown, final, _maximum(total), verdict[1] == "Pass" if verdict else None)


def _id_of(item: replies.GradeItem) -> str:
    """An activity has its course module's id, as in the feed and the log."""
    is_main = item.cmid and not item.itemnumber and not item.outcomeid
    return str(item.cmid) if is_main else f"item-{item.id}"


def _is_marked_by_someone(item: replies.GradeItem) -> bool:
    is_work = item.itemtype in ("mod", "manual") and not item.outcomeid
    return is_work and item.rangeformatted != _NO_RANGE


def _maximum(item: replies.GradeItem) -> float | None:
    if item.grademax is None or not _NUMERIC_RANGE.fullmatch(item.rangeformatted or ""):
        return None
    return item.grademax - item.grademin or None
