"""Moodle's log report, as a teacher downloads it. Only its descriptions are always in English."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Chunk, Skip, Unusable
from earlybell.producers.formats.clicks import Clicks, Deed
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.moodle.log_courses import COURSE_HEADINGS, Whereabouts, courses_of
from earlybell.producers.formats.moodle.log_users import Act, LogUsers
from earlybell.producers.formats.moodle.log_wording import (
    COURSE,
    MODULE,
    USER,
    Change,
    Kind,
    kind_of,
)
from earlybell.producers.formats.translation import NOT_THEIR_DOING, Translation
from earlybell.producers.parsing.ids import LONGEST_ID, digest
from earlybell.producers.parsing.sheets import Sheet
from earlybell.producers.snapshots import Snapshots

# In the order of Moodle's columns, which stands in for headings that are not here.
HEADINGS = {
    "time": "time zeit heure hora data dataora ora tijd czas",
    "name": "userfullname vollstandigername nomcompletdelutilisateur nomcomplet nomecompleto "
    "nombrecompletodelusuario nomecompletodellutente nomcompletdelusuari volledigenaam",
    "affected": "affecteduser betroffenernutzerin betroffenernutzer utilisateurtouche "
    "utilisateurconcerne "
    "usuarioafectado utentecoinvolto utilizadorafetado usuarioafetado usuariafectat",
    "context": "eventcontext ereigniskontext contextedelevenement contextodelevento "
    "contestodellevento contextodoevento contextdelesdeveniment",
    "component": "component komponente composant componente",
    "event": "eventname ereignisname nomdelevenement nombredelevento nombreevento evento "
    "nomedoevento nomdelesdeveniment",
    "description": "description beschreibung descripcion descrizione descricao descripcio",
    "origin": "origin herkunft origine origen origem",
}
_TELLING = {"name", "affected", "context", "event"}  # Other tables seldom have these headings.
_LOGGED_IN_AS = re.compile(r"\S (?:as|als|como|comme|come|com a|en tant que) \S")
_MASKED = "0"  # The id of someone who has a name, in a log that has been masked.
_DIGITS = b"0123456789"
_ENGLISH = re.compile(r"\buser with (?:the )?id\b", re.IGNORECASE)


class _Row(NamedTuple):
    """A row apart from who and when."""

    kind: Kind
    is_own: bool
    course: str
    course_column: str
    module: str
    context: str  # Empty if there is a module.
    marker: int | None  # The user who did this to the row's person.
    detail: str  # A role's or a group's id.


def is_log_report(sheet: Sheet) -> bool:
    headed = _headed(sheet).keys()
    is_cut_down = {"time", "name"} <= headed and len(headed & _TELLING) >= 3
    is_cut_down |= {"time", "name", "component", "event"} <= headed
    return len(headed) >= 5 or is_cut_down or _description_column(sheet) is not None


def _headed(sheet: Sheet) -> dict[str, int]:
    return {
        field: at
        for field, headings in HEADINGS.items()
        for at, name in enumerate(sheet.names)
        if name in headings.split()
    }


def _description_column(sheet: Sheet) -> int | None:
    places = Counter(
        at for cells in sheet.sample for at, cell in enumerate(cells) if _ENGLISH.search(cell)
    )
    return places.most_common(1)[0][0] if places else None


def _columns(sheet: Sheet) -> dict[str, int]:
    """Where each field stands. One that is absent stands past the last column."""
    found = _headed(sheet)
    description = found.get("description", _description_column(sheet))
    if description is not None:
        # Moodle's order holds only if no column before the description has been taken out.
        order = {field: at for at, field in enumerate(HEADINGS, start=description - 6)}
        if all(order[field] == at for field, at in found.items()):
            found = {field: at for field, at in order.items() if 0 <= at < len(sheet.names)}
        found["description"] = description
    missing = [] if "time" in found else ["Time"]
    if "description" not in found:
        missing += [] if "name" in found else ["Description or User full name"]
        missing += [] if found.keys() & {"event", "component"} else ["Description or Event name"]
    if missing:
        raise EarlybellError(
            f"{sheet.name} looks like a Moodle log, but lacks the column {', '.join(missing)}."
        )
    course = [at for at, name in enumerate(sheet.names) if name in COURSE_HEADINGS]
    absent = len(sheet.names)
    return dict.fromkeys(HEADINGS, absent) | found | {"course": course[0] if course else absent}


def _mask(sheet: Sheet, at: dict[str, int]) -> re.Pattern[str] | None:
    """Finds the number that stands for every id, if people of several names have only one."""
    if max(at["description"], at["name"]) == len(sheet.names):
        return None
    ids, names = set[str](), set[str]()
    for _, cells in sheet.rows():
        found = USER.findall(_unescaped(cells[at["description"]]))
        ids.update(id_ for id_ in found if id_[0] not in "0-")
        if len(ids) > 1:
            return None
        name = cells[at["name"]].strip("- ")
        if found and found[0] in ids and name and not _LOGGED_IN_AS.search(name):
            names.add(name)
    return re.compile(rf"(?<![\w#]){ids.pop()}(?!\w)") if len(names) > 1 else None


def _unescaped(description: str) -> str:
    description = description.replace("\xa0", " ")
    return html.unescape(description) if "&#" in description else description


class LogReport:
    def __init__(self, sheet: Sheet, snapshots: Snapshots) -> None:
        self._sheet, self._snapshots = sheet, snapshots
        self._out = Translation(snapshots.options)
        self._clicks = Clicks(sheet.name, self._out, "report")
        self._users = LogUsers(sheet.name, snapshots.directory, self._out)
        self._kind = lru_cache(16_384)(partial(kind_of, snapshots.options.meanings))
        self._rows: dict[tuple[Kind, bool, str, str, str, str, int | None, str], int] = {}
        self._titles: dict[str, str] = {}  # By module.

    def read(self) -> Iterator[Chunk]:
        sheet, out, at = self._sheet, self._out, _columns(self._sheet)
        absent, pick = len(sheet.names), itemgetter(*(at[field] for field in (*HEADINGS, "course")))
        mask = _mask(sheet, at)
        for line, cells in sheet.rows():
            cells[absent:] = ("",)
            if mask:
                cells[at["description"]] = mask.sub(_MASKED, cells[at["description"]])
            try:
                self._add(line, pick(cells))
            except (Skip, ValueError) as problem:
                sheet.set_aside(problem, line, cells, out)
            if not line % 65_536:
                yield out.take(sheet.progress() / 2)
        yield from self._events()

    def _add(self, line: int, cells: tuple[str, ...]) -> None:
        time, name, affected, context, component, event, description, origin, course_column = cells
        description = _unescaped(description)
        kind = self._kind(description.encode().translate(None, _DIGITS), component, event)
        if kind.meaning.skip and not kind.change:
            raise Skip(kind.meaning.skip)
        users, first, marker = self._users, USER.search(description), None
        user = first[1] if first else ""
        is_own = origin.strip().lower() not in ("cli", "cron", "restore")
        second = USER.search(description, first.end()) if first and kind.is_about_another else None
        other = second[1] if second else ""
        if second or (not first and kind.is_about_another and affected.strip("- ")):
            are_masked = other == user and user in ("", _MASKED)
            if affected.strip("- ") not in ("", name.strip()) if are_masked else other != user:
                marker = users.actor(user, name)
                user, name = other, affected
        elif users.names.get(user) != name and _LOGGED_IN_AS.search(name):
            is_own, name = False, ""
        elif kind.change and kind.is_about_another:
            raise Skip(kind.meaning.skip or NOT_THEIR_DOING)
        if not (is_own or kind.is_about_another):
            raise Skip(NOT_THEIR_DOING)
        if not (first or name):
            raise (
                Unusable("with neither a user's id nor a name") if is_own else Skip(NOT_THEIR_DOING)
            )
        person = users.index(user, name)

        course = module = detail = ""
        has_ids = user != _MASKED
        if has_ids and kind.names_course and (found := COURSE.search(description)):
            course = found[1]
        if has_ids and kind.names_module and (found := MODULE.search(description)):
            module = found[1]
            self._titles.setdefault(module, context)
            context = ""
        if kind.detail and (found := kind.detail.search(description)):
            detail = found[1]
        row = kind, is_own, course, course_column, module, context, marker, detail
        self._clicks.add(line, time, self._rows.setdefault(row, len(self._rows)), person)

    def _events(self) -> Iterator[Chunk]:
        rows = [_Row(*row) for row in self._rows]
        course_titles = _course_titles(rows)
        activities = self._activities(rows, course_titles)
        places = [
            Whereabouts(
                row.course,
                row.course_column.strip("- ") or course_titles.get(row.context, ""),
                activity,
            )
            for row, activity in zip(rows, activities, strict=True)
        ]
        courses = courses_of(places, self._clicks, self._snapshots, self._sheet.name)
        resources = self._resources(rows, activities, courses)

        acts = []
        for span in self._clicks.spans():
            row, course = rows[span.deed], courses[span.deed]
            # A role in one activity, such as moderating a forum, may be a student's.
            is_role = row.kind.change in (Change.ROLE_GIVEN, Change.ROLE_TAKEN)
            if isinstance(course, str) and (not is_role or row.context in course_titles):
                resource = resources[span.deed]
                acts.append(
                    Act(course, row.kind, row.is_own, row.marker, row.detail, resource, span)
                )
        people, staff = self._users.place(acts)

        deeds: list[Deed | Skip] = []
        for row, course, resource in zip(rows, courses, resources, strict=True):
            meaning = row.kind.meaning
            if isinstance(course, Skip):
                deeds.append(Skip(meaning.skip) if meaning.skip else course)
                continue
            marker = None if row.marker is None else people[row.marker]
            if "staff" in meaning.facts:  # Staff's rows are skipped, so this is for a peer's.
                meaning = Meaning("other")
            elif not row.is_own:
                meaning = meaning._replace(channel=None)
            key = digest(row.kind.key, row.module if row.kind.has_description else row.context)
            by = marker if (course, marker) in staff else None
            deeds.append(Deed(key, meaning, course, resource, marker=by))
        yield from self._clicks.events(deeds, people, staff)

    def _activities(self, rows: list[_Row], course_titles: dict[str, str]) -> list[str]:
        """Each row's module. Without its id, that of its title, or else the title itself."""
        modules: defaultdict[str, list[str]] = defaultdict(list)
        for module, title in self._titles.items():
            modules[title].append(module)
        activities = []
        for row in rows:
            title = "" if row.context in course_titles or ": " not in row.context else row.context
            own = modules.get(title, []) if title else []
            activities.append(row.module or (own[0] if len(own) == 1 else title))
        return activities

    def _resources(
        self, rows: list[_Row], activities: list[str], courses: list[str | Skip]
    ) -> list[str | None]:
        """The id of each row's activity, as the gradebook and other tables know it."""
        titles, snapshots = self._titles, self._snapshots
        found: dict[tuple[str | Skip, str], str] = {}
        pairs = list(zip(courses, activities, strict=True))
        modules = [
            (course, id_)
            for course, id_ in dict.fromkeys(pairs)
            if isinstance(course, str) and id_ in titles
        ]
        uses = Counter((course, titles[id_]) for course, id_ in modules)
        for course, id_ in modules:
            title = titles[id_][:LONGEST_ID]
            is_unique = title and uses[course, titles[id_]] == 1
            found[course, id_] = (
                snapshots.titles.of_platform(course, id_, title, has_kind=True)
                if is_unique
                else id_
            )
        for row, (home, activity) in zip(rows, pairs, strict=True):
            is_work = "submission" in row.kind.meaning.facts
            if is_work and activity and isinstance(home, str) and (home, activity) not in found:
                title = activity[:LONGEST_ID]
                found[home, activity] = snapshots.titles.of_platform(
                    home, None, title, has_kind=True
                )
        return [found.get(pair) for pair in pairs]


def _course_titles(rows: list[_Row]) -> dict[str, str]:
    """The contexts that are courses, such as "Course: Biology", with their titles."""
    numbered = {row.context for row in rows if row.course}
    titles = {}
    for row in rows:
        heading, _, title = row.context.partition(": ")
        # In a language that we do not know, they are the contexts of "viewed the course".
        is_viewed = bool(row.course) and row.kind.meaning.channel == "navigation"
        if title.strip() and (heading.strip().lower() in COURSE_HEADINGS or is_viewed):
            titles[row.context] = title.strip()
    if len(titles) == 1 or numbered & titles.keys():  # Only several titles can stand for ids.
        return {context: title * (context in numbered) for context, title in titles.items()}
    return titles
