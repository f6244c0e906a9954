"""What a form asks where the command would ask for an option, and how its answers are read."""

import re
from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from babel import Locale

from earlybell.errors import FieldError
from earlybell.intake.options import read_options
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.formats.tables.columns import HEADINGS
from earlybell.producers.parsing.date_words import LANGUAGES
from earlybell.settings import Settings
from earlybell.store.intake.uploads import Answers
from earlybell.uploaded import MARK


class Question(NamedTuple):
    label: str
    kind: str = "select"  # Or the type of an input.
    choices: Mapping[str, str] = {}


def _with_name(code: str) -> tuple[str, str]:
    language, _, variety = code.partition("_")
    return code, Locale("en").languages[language] + f" ({variety})" * bool(variety)


QUESTIONS = {
    "date_order": Question(
        "What does 01/02/03 mean in these files?",
        choices={"dmy": "1 February 2003", "mdy": "January 2, 2003", "ymd": "2001, February 3"},
    ),
    "date_language": Question(
        "The language of the months' names",
        choices=dict(sorted(map(_with_name, LANGUAGES), key=itemgetter(1))),
    ),
    "year": Question("The year of the newest date, if dates have none", "number"),
    "timezone": Question("The time zone of the files' times, such as Europe/London", "text"),
    "as_of": Question("The day on which undated marks or lists were true", "date"),
    "decimal": Question("How is one and a half written?", choices={".": "1.5", ",": "1,5"}),
    "out_of": Question("One greatest mark for all the work that has none", "number"),
    "encoding": Question(
        "How was the text saved?",
        choices={
            "cp1252": "Western European (Windows)",
            "cp1250": "Central European (Windows)",
            "cp1251": "Cyrillic (Windows)",
            "cp1253": "Greek (Windows)",
            "cp1254": "Turkish (Windows)",
            "cp1255": "Hebrew (Windows)",
            "cp1256": "Arabic (Windows)",
            "cp1257": "Baltic (Windows)",
            "mac-roman": "Western European (Mac)",
            "gb18030": "Simplified Chinese",
            "big5": "Traditional Chinese",
            "cp932": "Japanese",
            "cp949": "Korean",
            "utf-16": "Unicode (UTF-16)",
        },
    ),
    "full_roster": Question("This is the whole class: anyone not listed has left", "checkbox"),
    "allow_mass_removal": Question("So many students really have left", "checkbox"),
}
OF_THE_CLASS = "full_roster", "allow_mass_removal"  # Only for a course that an upload made.
COLUMNS = {
    field: label
    for field, label in {
        "student": "Student's id",
        "email": "E-mail address",
        "name": "Student's name",
        "course": "Course",
        "time": "Date or time",
        "channel": "Kind of activity",
        "count": "Number of clicks",
        "assessment": "Assessment",
        "score": "Mark",
        "out_of": "Greatest mark",
        "due": "Due date",
        "submitted": "Date handed in",
        "attendance": "Present or absent",
        "session": "Class or session",
    }.items()
    if field in HEADINGS
}
ANSWERS = (*QUESTIONS, *(f"column_{each}" for each in COLUMNS), "named", "title", "start", "end")
MAXIMUM_OF = "out_of:"  # With an assessment's id, the name of the answer that gives its maximum.
_OPTIONS = "|".join((*QUESTIONS, "columns", "course", "pass_mark", "prefix")).replace("_", "-")
_OPTION = re.compile(rf"(?<![\w-])--({_OPTIONS})\b")
_FOR_A_TERMINAL = re.compile(rf"{_OPTION.pattern}|docs/\S+\.md|`earlybell ")
_CLAUSE = re.compile(r"(?<=[.;]) (?!or )")


def asked_by(*messages: str) -> set[str]:
    """The options that these messages of the readers tell a user to give."""
    return {name.replace("-", "_") for text in messages for name in _OPTION.findall(text)}


def for_a_page(message: str) -> str:
    """Without its advice for the command line, in whose place the form stands."""
    message = re.sub(r" \(--[^()]*\)", "", message)
    message = re.sub(rf"course {MARK}\w+", "this course", message)  # Its id means nothing to her.
    kept: list[str] = []
    follows_a_gap = False
    for clause in _CLAUSE.split(message):
        if _FOR_A_TERMINAL.search(clause):
            kept[-1:], follows_a_gap = [re.sub(";$", ".", each) for each in kept[-1:]], bool(kept)
        else:
            kept.append(clause[:1].upper() + clause[1:] if follows_a_gap else clause)
            follows_a_gap = False
    return " ".join(kept) or _OPTION.sub("This", message)


def answer(answers: Answers, name: str) -> str | None:
    return next(iter(answers.get(name, ())), None)


def options_from(answers: Answers, settings: Settings, prefix: str = "") -> ReadOptions:
    given = {name: answer(answers, name) for name in QUESTIONS}
    for name, question in QUESTIONS.items():
        if question.choices and given[name] not in (None, *question.choices):
            raise FieldError(name, "Choose one from the list.")
    year = _number("year", given["year"], 1990, 2199)
    return read_options(
        settings,
        timezone=given["timezone"],
        date_order=given["date_order"],
        date_language=given["date_language"],
        year=year and int(year),
        as_of=given["as_of"],
        decimal=given["decimal"],
        encoding=given["encoding"] or "utf-8",
        columns={each: own for each in COLUMNS if (own := answer(answers, f"column_{each}"))},
        out_of=_number("out_of", given["out_of"], 0.001, 1e9),
        maxima={
            name.removeprefix(MAXIMUM_OF): _number(name, own[0], 0.001, 1e9)
            for name, own in answers.items()
            if name.startswith(MAXIMUM_OF)
        },
        full_roster=bool(given["full_roster"]),
        allow_mass_removal=bool(given["allow_mass_removal"]),
        prefix=prefix,
    )


def _number(name: str, text: str | None, least: float, most: float) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if least <= float(text) <= most:
            return float(text)
    raise FieldError(name, f"Give a number from {least:g} to {most:.0f}.")
