"""Moodle's log report, as a teacher downloads it. Only its descriptions are always in English."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.producers.clicks import Clicks, Deed
from earlybell.producers.ids import LONGEST_ID, digest
from earlybell.producers.meanings import Meaning
from earlybell.producers.platforms.moodle_names import (
    ABOUT_ANOTHER,
    FRONT_PAGE,
    GUESTS,
    STAFF_ROLES,
)
from earlybell.producers.reading import Chunk, Sighting, Skip
from earlybell.producers.sheets import Sheet
from earlybell.producers.snapshots import Snapshots
from earlybell.producers.translation import (
    NO_COURSE,
    NOBODY,
    NOT_THEIR_DOING,
    STAFF,
    UNKNOWN,
    Translation,
)

# In the order of Moodle's columns, which stands in for headings that are not here.
HEADINGS = {
    "time": "time zeit heure hora data dataora ora tijd czas",
    "name": "userfullname vollstandigername nomcompletdelutilisateur nomcomplet nomecompleto "
    "nombrecompletodelusuario nomecompletodellutente nomcompletdelusuari volledigenaam",
    "affected": "affecteduser betroffenernutzerin betroffenernutzer utilisateurtouche "
    "usuarioafectado utentecoinvolto utilizadorafetado usuarioafetado usuariafectat",
    "context": "eventcontext ereigniskontext contextedelevenement contextodelevento "
    "contestodellevento contextodoevento contextdelesdeveniment",
    "component": "component komponente composant componente",
    "event": "eventname ereignisname nomdelevenement nombredelevento nombreevento evento "
    "nomedoevento nomdelesdeveniment",
    "description": "description beschreibung descripcion descrizione descricao descripcio",
    "origin": "origin herkunft origine origen origem",
}
_COURSE_HEADINGS = ("course", "kurs", "cours", "curso", "corso", "disciplina", "curs", "cursus")
_ID = r" (?:with )?(?:the )?id(?: of)? ['\"]?(-?\d{1,20})"
_USER, _COURSE = re.compile("ser" + _ID), re.compile("course" + _ID)
_MODULE, _ROLE = re.compile("module" + _ID), re.compile(" assigned the role" + _ID)
_VIEWED_MODULE = re.compile(r"viewed the '(\w+)' activity")
_LOGGED_IN_AS = re.compile(r"\S (?:as|als|como|comme|come|com a|en tant que) \S")
_DIGITS = b"0123456789"
_ENGLISH = re.compile(r"\buser with (?:the )?id\b", re.IGNORECASE)


class _Kind(NamedTuple):
    key: str
    meaning: Meaning
    is_about_another: bool
    names_course: bool
    is_role: bool


def is_log_report(sheet: Sheet) -> bool:
    headed = sum(any(name in HEADINGS[field].split() for name in sheet.names) for field in HEADINGS)
    return headed >= 5 or _description_column(sheet) is not None


def _description_column(sheet: Sheet) -> int | None:
    places = Counter(
        at for cells in sheet.sample for at, cell in enumerate(cells) if _ENGLISH.search(cell)
    )
    return places.most_common(1)[0][0] if places else None


def _columns(sheet: Sheet) -> dict[str, int]:
    """Where each field stands. One that is absent stands past the last column."""
    found = {
        field: at
        for field, headings in HEADINGS.items()
        for at, name in enumerate(sheet.names)
        if name in headings.split()
    }
    description = found.get("description", _description_column(sheet))
    if description is not None:
        for at, field in enumerate(HEADINGS, start=description - 6):
            if 0 <= at < len(sheet.names) and at not in found.values():
                found.setdefault(field, at)
        found["description"] = description
    if missing := {"time", "description"} - set(found):
        raise EarlybellError(
            f"{sheet.name} looks like a Moodle log, but lacks the column {', '.join(missing)}."
        )
    course = [at for at, name in enumerate(sheet.names) if name in _COURSE_HEADINGS]
    absent = len(sheet.names)
    return dict.fromkeys(HEADINGS, absent) | found | {"course": course[0] if course else absent}


class LogReport:
    def __init__(self, sheet: Sheet, snapshots: Snapshots) -> None:
        self._sheet, self._snapshots = sheet, snapshots
        self._out = Translation(snapshots.options)
        self._clicks = Clicks(sheet.name, self._out, "report")
        self._kind = lru_cache(16_384)(self._kind_of)
        # By (kind, course id, course name, module, marker).
        self._deeds: dict[tuple[_Kind, str, str, str, str], int] = {}
        self._users: dict[str, int] = {}
        self._names: dict[str, str] = {}
        self._titles: dict[str, str] = {}  # By module.
        self._course_ids: set[tuple[str, str]] = set()  # With their names.

    def read(self) -> Iterator[Chunk]:
        sheet, out, at = self._sheet, self._out, _columns(self._sheet)
        absent = len(sheet.names)
        for line, cells in sheet.rows():
            cells[absent:] = ("",)
            try:
                self._add(line, cells, at)
            except (Skip, ValueError) as problem:
                sheet.set_aside(problem, line, cells, out)
            if not line % 65_536:
                yield out.take(sheet.progress() / 2)
        yield from self._events()

    def _add(self, line: int, cells: list[str], at: dict[str, int]) -> None:
        description, name = cells[at["description"]].replace("\xa0", " "), cells[at["name"]]
        kind = self._kind(
            description.encode().translate(None, _DIGITS),
            cells[at["component"]],
            cells[at["event"]],
        )
        course, course_name = "", cells[at["course"]]
        if kind.names_course and (found := _COURSE.search(description)):
            course, (heading, _, title) = found[1], cells[at["context"]].partition(": ")
            course_name = course_name or (title if heading.lower() in _COURSE_HEADINGS else "")
            self._course_ids.add((course, course_name))
        if kind.meaning.skip:
            role = _ROLE.search(description) if kind.is_role else None
            # A role in one activity, such as moderating a forum, may be a student's.
            is_in_course = cells[at["context"]].partition(":")[0].lower() in _COURSE_HEADINGS
            if not (role and role[1] in STAFF_ROLES and is_in_course):
                raise Skip(kind.meaning.skip)
            kind = kind._replace(meaning=STAFF, is_about_another=True)
        first = _USER.search(description)
        if first is None:
            raise Skip(NOBODY)
        user, marker = first[1], ""
        is_own = cells[at["origin"]].strip().lower() not in ("cli", "cron", "restore")
        if kind.is_about_another and (second := _USER.search(description, first.end())):
            if second[1] != user:
                user, marker, name = second[1], user, cells[at["affected"]]
        elif self._names.get(user) != name and _LOGGED_IN_AS.search(name):
            is_own, name = False, ""
        if not is_own:
            if not kind.meaning.facts & ABOUT_ANOTHER and not kind.is_role:
                raise Skip(NOT_THEIR_DOING)
            kind = kind._replace(meaning=kind.meaning._replace(channel=None))
        if user not in self._users:
            if user == "0" or user[0] == "-" or name.strip().lower() in GUESTS:
                raise Skip(NOBODY)
            self._users[user] = len(self._users)
        if user not in self._names and name.strip() not in ("", "-"):
            self._names[user] = name
        module = ""
        if found := _MODULE.search(description):
            module = found[1]
            if module not in self._titles:
                self._titles[module] = cells[at["context"]]
        deed = self._deeds.setdefault((kind, course, course_name, module, marker), len(self._deeds))
        self._clicks.add(line, cells[at["time"]], deed, self._users[user])

    def _kind_of(self, words: bytes, component: str, event: str) -> _Kind:
        wording, meanings = " ".join(words.decode().lower().split()), self._out.options.meanings
        viewed = _VIEWED_MODULE.search(wording)
        module = viewed and viewed[1].replace("hpactivity", "h5pactivity")
        meaning = (
            (meanings.of("moodle", f"mod_{module} course_module_viewed") if module else None)
            or meanings.of("moodle_report", wording)
            or meanings.of("moodle_report", f"event name: {event.strip()}")
            or meanings.of("moodle_report", f"component: {component.strip()}")
            or Meaning(
                skip=f"{UNKNOWN} moodle_report {component.strip()[:40]}: {event.strip()[:80]}"
            )
        )
        return _Kind(
            digest(wording),
            meaning,
            bool(meaning.facts & ABOUT_ANOTHER),
            "course with" in wording or "course id" in wording,
            " assigned the role" in wording,
        )

    def _events(self) -> Iterator[Chunk]:
        out, snapshots, prefix = self._out, self._snapshots, self._out.prefix
        pairs = self._clicks.pairs()
        courses = self._courses(pairs)
        students = [prefix + user for user in self._users]
        titles = Counter(
            (course, self._titles.get(module))
            for course, module in set(zip(courses, (deed[3] for deed in self._deeds), strict=True))
        )
        deeds: list[Deed | Skip] = []
        for (kind, _, _, module, marker), course in zip(self._deeds, courses, strict=True):
            if isinstance(course, Skip):
                deeds.append(course)
                continue
            resource = module or None
            if module and titles[course, title := self._titles[module][:LONGEST_ID]] == 1:
                resource = snapshots.assessment(course, module, title, has_kind=True)
            key = digest(kind.key, module)
            by = prefix + marker if marker[:1] not in ("", "0", "-") else None
            deeds.append(Deed(key, kind.meaning, course, resource, marker=by))

        staff, present = set(), set()
        for done, student in pairs:
            if isinstance(deed := deeds[done], Deed):
                present.add((deed.course, students[student]))
                if "staff" in deed.meaning.facts:
                    staff.add((deed.course, students[student]))
                elif "marker" in deed.meaning.facts and deed.marker:
                    staff.add((deed.course, deed.marker))
        for course, person in present - staff:
            name = self._names.get(person.removeprefix(prefix), "").strip()[:LONGEST_ID]
            out.chunk.sightings.add(Sighting(course, person, name or None))
        yield from self._clicks.events(deeds, students, staff)

    def _courses(self, pairs: list[list[int]]) -> list[str | Skip]:
        """Each deed's course. Most rows do not name theirs."""
        options, directory = self._out.options, self._snapshots.directory
        ids = {id_ for id_, _ in self._course_ids} - {"0", FRONT_PAGE}
        named = {name: id_ for id_, name in sorted(self._course_ids) if name.strip("- ")}
        own = [id_ or named.get(name) or name.strip("- ") for _, id_, name, _, _ in self._deeds]
        ids |= set(own) - {"", "0", FRONT_PAGE}
        if len(ids) > 1:
            own = self._by_visitors(own, pairs)
            chosen = {id_: options.prefix + id_[:LONGEST_ID] for id_ in ids}
        else:
            only = next((options.prefix + id_[:LONGEST_ID] for id_ in ids), None)
            given = options.only_course
            # A number picks a course, and so does a name that a roster has given to another.
            if only is None or (given and not given.isdecimal() and directory.course(only) == only):
                only = given
            if only is None and own and set(own) <= {""}:
                raise EarlybellError(f"{self._sheet.name} names no course. Give --course.")
            chosen = dict.fromkeys(("", *ids), only) if only else {}
        for name, id_ in named.items():
            if id_ in chosen:
                directory.memory.contacts.titles[directory.course(chosen[id_])] = name.strip()
        unknown, outside = Skip("whose course the log does not show"), Skip(NO_COURSE)
        return [
            directory.course(chosen[id_]) if id_ in chosen else outside if id_ else unknown
            for id_ in own
        ]

    def _by_visitors(self, own: list[str], pairs: list[list[int]]) -> list[str]:
        """In a log of several courses, a module is in the one that all its visitors are in."""
        modules = [deed[3] for deed in self._deeds]
        seen: defaultdict[int, set[str]] = defaultdict(set)
        for deed, user in pairs:
            if own[deed] not in ("", "0", FRONT_PAGE):
                seen[user].add(own[deed])
        shared: dict[str, set[str]] = {}
        for deed, user in pairs:
            if modules[deed] and user in seen:
                shared[modules[deed]] = shared.get(modules[deed], seen[user]) & seen[user]
        homes = {module: min(ids) for module, ids in shared.items() if len(ids) == 1}
        homes |= {module: id_ for module, id_ in zip(modules, own, strict=True) if module and id_}
        return [id_ or homes.get(module, "") for module, id_ in zip(modules, own, strict=True)]
