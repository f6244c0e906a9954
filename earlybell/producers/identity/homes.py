"""Finds the course of a table that names none, among the courses of the other files."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.identity.directory import Directory, name_key
from earlybell.producers.identity.titles import title_key
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import person_id
from earlybell.producers.parsing.sheets import Sheet, plain

_CLOSE = 0.75  # A course stays in the running with this share of the best course's evidence.
_FEW = 0.25  # Courses may share this many of their students by chance.
_ENOUGH_TO_DENY = 2  # Assessments of which the other files know none.
_ENOUGH_NAMES = 5
_COURSES_SHOWN = 5
_MOODLES_FILE = re.compile(r"courseid_(\d+)_")
_ACTIVITY = re.compile(r"[^:]{2,40}: (.+)")  # As in "Quiz: Week 1".
_BRACKETS = re.compile(r"\s*[(\[][^()\[\]]*[)\]][\s|\d]*$")

Person = tuple[str, str, str]  # An id, an e-mail address and a name, of which any may be empty.


class OtherCourseError(EarlybellError):
    """A table does not fit the one course that it could be of."""


class Homes:
    def __init__(self, options: ReadOptions, directory: Directory) -> None:
        self._options, self._directory = options, directory
        self._people: defaultdict[str, set[str]] = defaultdict(set)
        self._files: defaultdict[str, set[str]] = defaultdict(set)

    def observe(self, file: str, chunk: Chunk) -> None:
        met = {(event.course, getattr(event, "student", None)) for event in chunk.events}
        for course, student in met:
            if course:
                self._files[course].add(file)
                self._people[course].update([student] if student else [])

    def of(
        self,
        sheet: Sheet,
        people: Iterable[Person],
        work: Collection[str] | None,
        its_own: str | None = None,
    ) -> str:
        """`work` is the table's assessments, unless its headings name them. `its_own` is a course
        that the table names in a way that other files may not, which serves if there are none.

        --course decides, unless the table plainly belongs to another course in the files.
        """
        given, courses = self._options.only_course, set(self._files)
        named = given and self._directory.course(given)
        if given and (named not in courses or len(courses) == 1):
            return given
        if not courses and its_own:
            return its_own
        if not courses:
            raise EarlybellError(f"{sheet.name} names no course. Give --course.")
        listed = [keys for keys in map(self._keys, set(people)) if keys]
        found = {course: _count_known(listed, self._known(course)) for course in courses}
        titles = [_titles(heading) for heading in (sheet.header if work is None else work)]
        hints = self._hints(sheet.name)
        stated = _MOODLES_FILE.search(sheet.name)
        own = stated and self._directory.course(self._options.prefix + stated[1])

        def students(course: str) -> float:
            share = found[course] / max(1, len(listed))
            return share if share > _FEW else 0

        def assessments(course: str) -> float:
            return _count_known(titles, self._titles_of(course))

        def whole_class(course: str) -> float:
            return min(1, found[course] / max(1, self._size(course))) if students(course) else 0

        for evidence in {own}.__contains__, students, assessments, hints.__contains__:
            courses = _likeliest(courses, evidence)
        if given and named in courses:
            return given
        if work is None:
            courses = _likeliest(courses, whole_class)
        if len(courses) > 1:
            some = ", ".join(sorted(courses)[:_COURSES_SHOWN])
            raise EarlybellError(
                f"{sheet.name} names no course, and is ambiguous: it could be of {some}"
                f"{' or others' * (len(courses) > _COURSES_SHOWN)}. Put the course's id in the "
                "file's name, or give it alone with --course."
            )
        (course,) = courses
        doubt = None
        if own and own != course and course.removeprefix(self._options.prefix).isdecimal():
            doubt = f"its name says course {own}"
        elif not assessments(course) and course not in hints:
            if self._lacks_its_work(course, sheet):
                doubt = "the other files show none of its assessments"
            elif not found[course] and self._could_know(course, listed):
                doubt = "the other files show none of its students"
        if doubt:
            raise OtherCourseError(
                f"{sheet.name} does not seem to be of course {course}: {doubt}. "
                "Give it with its own course's log, or alone with --course."
            )
        return course

    def _titles_of(self, course: str) -> set[str]:
        shelf = self._directory.memory.shelf(Topic.TITLE, course)
        return {title for _, title in shelf if title[:1].isalnum()}

    def _lacks_its_work(self, course: str, sheet: Sheet) -> bool:
        """If a log shows quizzes, a gradebook with only other quizzes is not that course's."""
        kinds = [
            plain(each.partition(":")[0]) for each in sheet.header if _ACTIVITY.fullmatch(each)
        ]
        is_shown = any(title.startswith(tuple(kinds)) for title in self._titles_of(course))
        return is_shown and len(kinds) >= _ENOUGH_TO_DENY

    def _could_know(self, course: str, listed: list[set[str]]) -> bool:
        """Ids may differ between two files of one course, but names do not."""
        names = sum(any(" " in key for key in keys) for keys in listed)
        known = sum(" " in key for key in self._directory.namesakes(course))
        return min(names, known) >= _ENOUGH_NAMES

    def _keys(self, person: Person) -> set[str]:
        id_, email, name = person
        keys = {name_key(name)}
        for text in filter(None, (id_, email)):
            with suppress(ValueError):
                keys.add(self._directory.student(person_id(text)))
        return keys - {""}

    def _known(self, course: str) -> set[str]:
        return {*map(self._directory.student, self._people[course])}.union(
            self._directory.namesakes(course)
        )

    def _size(self, course: str) -> int:
        return len({*map(self._directory.student, self._people[course])})

    def _hints(self, file: str) -> set[str]:
        """The courses that a file's name points to: by id, by title, or as another file's does."""
        words = _words(file)
        titles = self._directory.memory.contacts.titles
        by_name = {
            course
            for course in self._files
            for name in (course, titles.get(course, ""))
            if _words(name) and _words(name) <= words and not _is_counter(name, file)
        }
        owners: defaultdict[str, set[str]] = defaultdict(set)
        for course, files in self._files.items():
            for word in {word for name in files for word in _words(_stem(name))} & words:
                owners[word].add(course)
        alike = (own for word, own in owners.items() if len(own) == 1 and not word.isdecimal())
        return by_name or (set[str]().union(*alike) if len(self._files) > 1 else set())


def _count_known(things: list[set[str]], known: set[str]) -> int:
    return sum(not names.isdisjoint(known) for names in things)


def _likeliest(courses: set[str], evidence: Callable[[str], float]) -> set[str]:
    weights = {course: evidence(course) for course in courses}
    least = _CLOSE * max(weights.values())
    return {course for course, weight in weights.items() if weight >= least}


def _titles(heading: str) -> set[str]:
    """What an assessment may be called, if a gradebook heads its column "Quiz: Week 1 (Real)"."""
    titles = {heading, _BRACKETS.sub("", heading[:400])}
    titles |= {found[1] for title in titles if (found := _ACTIVITY.fullmatch(title))}
    return set(map(title_key, titles))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))


def _stem(file: str) -> str:
    return re.sub(r"(?:\.[a-z]{2,5})+$", "", file.casefold())


def _is_counter(course: str, file: str) -> bool:
    """Browsers save a second download as "grades (2).csv", which is no course 2."""
    return course.isdecimal() and not re.search(rf"[a-z][ _-]{course}[ _.]", file.casefold())
