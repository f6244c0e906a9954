"""Days that have closed in the log and wait to be scored, as many together are far quicker."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from earlybell.events import Activity, Submission
from earlybell.streams.core.blame import Blame, suspects_apart
from earlybell.streams.core.course import Course
from earlybell.streams.core.gathering import Arrival
from earlybell.streams.core.loaded_courses import LoadedCourses
from earlybell.streams.core.scoring.closing import CourseDay, Rules, advance_clock, close_days
from earlybell.streams.core.scoring.full_blend import Pause
from earlybell.streams.core.scoring.placing import place_last_close
from earlybell.streams.core.scoring.risk_table import RiskTable


class WaitingCloses:
    def __init__(
        self, loaded: LoadedCourses, rules: Rules, table: RiskTable, suspects: Collection[str]
    ) -> None:
        self._table = table
        self._loaded, self._rules, self._suspects = loaded, rules, suspects
        self.courses: dict[Course, int] = {}  # Each with the day of its first waiting close.
        self._days: list[CourseDay] = []

    def add(self, course: Course, through: int) -> None:
        if through > (course.head.closed or 0) or course.head.unreviewed:
            self.courses.setdefault(course, through)
            with Blame() as blame, blame.on(course.name):
                self._days += advance_clock(course, through)

    def must_precede(self, arrival: Arrival) -> bool:
        """Whether recording its events first could change the scores or cases of a closed day."""
        waiting = {id_: home for id_, home in arrival.homes.items() if home in self.courses}
        if any(home.history.may_have_visit_days for home in waiting.values()):
            return True
        ends = {id_: self._rules.days.end(home.head.closed or 0) for id_, home in waiting.items()}
        # A last visit also tells of the days before it: see features/visits.py.
        return bool(ends) and any(
            instant <= ends[id_]
            or (event.feed == "visit" if type(event) is Activity else type(event) is not Submission)
            for event, instant, id_ in zip(*arrival[1:], strict=True)
            if id_ in ends
        )

    def carry_out(self) -> Iterator[Pause]:
        if not self.courses:
            return
        courses, days, self.courses, self._days = self.courses, self._days, {}, []
        cases = [case.id for course in courses for case in course.head.caseload.cases.values()]
        resolved = self._loaded.archive.resolved(cases) if cases else set()
        by_tutors = defaultdict(list)
        for case in self._loaded.archive.tutors_cases([course.name for course in courses]):
            by_tutors[case.course].append(case)
        with Blame() as blame:
            for course, through in courses.items() if resolved or by_tutors else ():
                with blame.on(course.name):
                    course.head.caseload.release(resolved, through)
                    ending = self._rules.days.end(through)
                    course.follow(by_tutors[course.name], ending, self._loaded.pending)
            for together in suspects_apart(days, lambda each: each.course.name, self._suspects):
                with blame.on(*{each.course.name for each in together}):
                    yield from close_days(together, self._rules, self._loaded.pending)
            blame.raise_any()
            for course in courses:
                with blame.on(course.name):
                    place_last_close(course, self._table)
        self._loaded.changed(*courses)
