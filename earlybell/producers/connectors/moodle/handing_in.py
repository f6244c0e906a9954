"""What each student has handed in to Moodle, and by when they had to.

Moodle tells of a student's own override, and of their quiz attempts, one student at a time. So
those are asked for only where work would otherwise count as missed, or is known to have overrides.
"""

from collections.abc import Iterator, Mapping

from earlybell.days import DAY_SECONDS
from earlybell.producers.connectors.moodle import replies
from earlybell.producers.connectors.moodle.api import Api
from earlybell.producers.connectors.moodle.gradebook import Activities
from earlybell.producers.connectors.records import EXCUSED, Cell, Contents, Refused, Result, Work

ASKED_AGAIN_DAYS = 28  # After its deadline, for so long a student may yet be given more time.
_LEAST_SHARE_DONE = 0.2  # Work that fewer have done is nobody's missed work.
_PAGE_EVENTS = 50
_NOT_THEIRS = "usernotincourse", "userisfilteredout"


class HandingIn:
    def __init__(
        self,
        api: Api,
        course: replies.Course,
        students: list[replies.User],
        contents: Contents,
        asked: Mapping[Cell, float | None],
        now: float,
    ) -> None:
        self._api, self._course, self._contents, self._now = api, course, contents, now
        self._groups = {str(user.id): {group.id for group in user.groups} for user in students}
        self._asked_before, self._work = asked, {work.id: work for work in contents.work}
        self._usual: dict[Cell, float] = {}  # The dates that students have from their groups.
        self._overridden: set[str] = set()  # Work for which some group has its own date.
        self._upcoming: dict[str, list[replies.Event]] = {}  # By student.

    def add(self, activities: Activities, sees_calendars: bool) -> None:
        contents = self._contents
        self._add_submissions(activities.assignments)
        if sees_calendars:
            self._add_group_dates(activities)
        extensions = {
            (str(flags.userid), str(task.cmid)): float(flags.extensionduedate)
            for task in activities.assignments
            for flags in activities.flags[task.id]
            if flags.extensionduedate and str(flags.userid) in self._groups
        }
        settled = extensions | contents.own_dates  # An excluded mark beats an extension.
        contents.asked = dict(self._asked_before)
        for task in activities.assignments:
            for cell in self._to_ask(self._work[str(task.cmid)], settled):
                self._ask_override(task, cell)
        for quiz in activities.quizzes:
            for cell in self._to_ask(self._work[str(quiz.coursemodule)], settled):
                if not self._has_attempt(quiz, cell) and sees_calendars:
                    self._ask_quiz_date(quiz, cell)
        overrides = {cell: due for cell, due in contents.asked.items() if due is not None}
        contents.own_dates = self._usual | overrides | settled

    def _add_submissions(self, assignments: list[replies.Assignment]) -> None:
        ids, results = [task.id for task in assignments], self._contents.results
        handed = self._api.by_assignment("mod_assign_get_submissions", ids, status="submitted")
        graded = self._api.by_assignment("mod_assign_get_grades", ids)
        for task in assignments:
            work = str(task.cmid)
            for grade in graded[task.id].grades:
                is_given = grade.grade and not grade.grade.startswith("-")
                if is_given and (student := str(grade.userid)) in self._groups:
                    # The gradebook lacks a mark that is unreleased, or anonymous so far.
                    unreleased = Result(marked=grade.timemodified, withheld=True)
                    results.setdefault((student, work), unreleased)
            for submission in handed[task.id].submissions:
                for student in self._authors(task, submission):
                    result = results.setdefault((student, work), Result())
                    result.submitted = submission.timemodified

    def _authors(self, task: replies.Assignment, submission: replies.Submission) -> list[str]:
        if submission.userid:
            return [str(submission.userid)] * (str(submission.userid) in self._groups)
        if submission.groupid:
            return [id_ for id_, own in self._groups.items() if submission.groupid in own]
        # The default group has those who are not in exactly one of the assignment's groups.
        return [
            id_
            for id_, own in self._groups.items()
            if not own or (len(own) > 1 and not task.teamsubmissiongroupingid)
        ]

    def _add_group_dates(self, activities: Activities) -> None:
        """Of each activity's overrides for groups, Moodle's calendar gives only the first."""
        function = "core_calendar_get_calendar_events"
        groups = sorted(set[int]().union(*self._groups.values()))
        modules = {("assign", each.id): each.cmid for each in activities.assignments}
        modules |= {("quiz", each.id): each.coursemodule for each in activities.quizzes}
        if not (groups and modules and function in self._api.functions):
            return
        only = {"userevents": 0, "siteevents": 0, "timestart": 1}
        found = self._api.call(function, replies.Events, events={"groupids": groups}, options=only)
        for event in found.events:
            module = modules.get((event.modulename or "", event.instance or 0))
            if module and event.groupid and event.eventtype in ("due", "close"):
                self._overridden.add(str(module))
                for student, own in self._groups.items():
                    if event.groupid in own:
                        self._usual[student, str(module)] = event.timestart

    def _to_ask(self, work: Work, settled: Mapping[Cell, float]) -> list[Cell]:
        if work.optional or 0 < self._course.enddate < self._now:
            return []
        cells = [(student, work.id) for student in self._groups]
        lacking = [cell for cell in cells if cell not in self._contents.results]
        share_done = 1 - len(lacking) / max(len(cells), 1)
        return [
            cell
            for cell in lacking
            if cell not in settled and self._is_in_doubt(cell, work, share_done)
        ]

    def _is_in_doubt(self, cell: Cell, work: Work, share_done: float) -> bool:
        is_new = cell not in self._asked_before
        if is_new and work.id in self._overridden:
            return True
        dates = work.due, self._usual.get(cell), self._asked_before.get(cell)
        if not (passed := [due for due in dates if due and due < self._now]):
            # Work with no deadline is missed once most others have a mark.
            return work.due is None and share_done > 0.5
        is_recent = max(passed) > self._now - ASKED_AGAIN_DAYS * DAY_SECONDS
        return share_done >= _LEAST_SHARE_DONE and (is_new or is_recent)

    def _ask_override(self, task: replies.Assignment, cell: Cell) -> None:
        function, usual = "mod_assign_get_participant", self._usual.get(cell, task.duedate)
        try:
            own = self._api.call(function, replies.Participant, assignid=task.id, userid=cell[0])
        except Refused as error:
            if error.code not in _NOT_THEIRS:
                raise
            self._contents.asked[cell] = EXCUSED
        else:
            self._contents.asked[cell] = None if own.duedate == usual else own.duedate or EXCUSED

    def _has_attempt(self, quiz: replies.Quiz, cell: Cell) -> bool:
        """One with an essay in it has no mark until a teacher gives one."""
        function = "mod_quiz_get_user_attempts"
        found = self._api.call(function, replies.Attempts, quizid=quiz.id, userid=cell[0]).attempts
        if found:
            self._contents.results[cell] = Result(min(each.timefinish for each in found))
            self._contents.asked.pop(cell, None)
        else:
            self._contents.asked.setdefault(cell, None)
        return bool(found)

    def _ask_quiz_date(self, quiz: replies.Quiz, cell: Cell) -> None:
        """A student's timeline shows a quiz for as long as it is open to them."""
        if cell[0] not in self._upcoming:
            self._upcoming[cell[0]] = list(self._timeline(cell[0]))
        for event in self._upcoming.get(cell[0], ()):
            # Here, unlike elsewhere, `instance` is the course module's id.
            if (event.instance, event.eventtype) == (quiz.coursemodule, "close"):
                is_usual = event.timestart == self._usual.get(cell, quiz.timeclose)
                self._contents.asked[cell] = None if is_usual else event.timestart

    def _timeline(self, student: str) -> Iterator[replies.Event]:
        function, after = "core_calendar_get_action_events_by_timesort", 0
        while function in self._api.functions:
            page = self._api.call(
                function,
                replies.Events,
                userid=student,
                timesortfrom=int(self._now),
                aftereventid=after,
                limitnum=_PAGE_EVENTS,
            ).events
            yield from (event for event in page if event.modulename == "quiz")
            if len(page) < _PAGE_EVENTS or page[-1].id == after:
                return
            after = page[-1].id
