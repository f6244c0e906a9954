"""A message to a student, for their tutor to change and send. It names no risk or model."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from earlybell.errors import FieldError
from earlybell.store.cases.enrolments import Enrolment
from earlybell.store.cases.message_templates import Template
from earlybell.store.cases.persons import CURRENT_DAYS
from earlybell.store.cases.present_reasons import reasons_by_kind

FRESH_DAYS = (
    8  # A course that is uploaded each week is never older. Of an older one we say nothing.
)
LONGEST = {"name": 80, "subject": 200, "body": 4000}
PLACEHOLDERS = {
    "name": "the student's name",
    "tutor": "the name of whoever makes the draft",
    "courses": "the courses that it is about",
    "noticed": "a sentence on each concern that holds now, or nothing",
}
# By kind of concern: what it is called, and what is said of it to the student.
CONCERNS = {
    "never_started": (
        "have not started",
        "I haven't seen you in {} yet, and wondered if anything is in the way.",
    ),
    "stopped": ("have stopped being active", "I haven't seen you in {} for a little while."),
    "fading": ("are much less active", "I haven't seen much of you in {} lately."),
    "missed_classes": ("have missed classes", "I have missed you in class for {}."),
    "missed_work": ("have missed work", "I don't seem to have all of your work for {}."),
    "low_marks": ("have low marks", "I'd be glad to go through your recent work in {} with you."),
}
CHECK_IN = Template(
    "",
    "How are things going?",
    "Hello {name},\n\n{noticed} How are things going?\n\n"
    "If a short chat would help, tell me a time that suits you. "
    "You are not in any trouble, and there is usually something we can do.\n\n"
    "Best wishes,\n{tutor}",
)
_PLACEHOLDER = re.compile(r"( ?)\{([^{}]*)\}")


class Draft(NamedTuple):
    email: str | None
    subject: str
    body: str

    @property
    def mailto(self) -> str:
        letter = {"subject": self.subject, "body": self.body.replace("\n", "\r\n")}
        return f"mailto:{quote(self.email or '', safe='@')}?{urlencode(letter, quote_via=quote)}"


def draft_message(
    enrolments: Sequence[Enrolment], tutor: str, today: int, template: Template = CHECK_IN
) -> Draft | None:
    """To the student of these enrolments. None if the template says what is not known to hold."""
    concerns = _concerns_now(enrolments, today)
    courses = concerns.get(template.only_for) if template.only_for else _courses(enrolments)
    if not courses and (template.only_for or "{courses}" in template.subject + template.body):
        return None
    values = {
        "name": next((own.name for own in enrolments if own.name), ""),
        "tutor": tutor,
        "courses": _listed(courses or []),
        "noticed": _noticed(concerns),
    }

    def filled(text: str) -> str:
        """An empty value takes the space before it along, so "Hello {name}," gives "Hello,"."""
        whole = _PLACEHOLDER.sub(lambda at: values[at[2]] and at[1] + values[at[2]], text)
        return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^ (?! )", "", whole)).strip()

    email = next((own.email for own in enrolments if own.email), None)
    return Draft(email, " ".join(filled(template.subject).split()), filled(template.body))


def checked(template: Template) -> Template:
    """As it is to be stored. Raises FieldError."""
    template = template._replace(
        name=" ".join(template.name.split()),
        subject=" ".join(template.subject.split()),
        body=template.body.replace("\r\n", "\n").strip(),
    )
    for field, longest in LONGEST.items():
        if not 0 < len(text := getattr(template, field)) <= longest or "\0" in text:
            raise FieldError(field, f"Give a {field} of 1 to {longest:,} characters.")
    for field in "subject", "body":
        rest = _PLACEHOLDER.sub(
            lambda at: "" if at[2] in PLACEHOLDERS else at[0], getattr(template, field)
        )
        if stray := re.search(r"\{[^{}\n]{0,40}\}|[{}]", rest):
            known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
            raise FieldError(field, f"{stray[0]} cannot be filled in. Use {known}.")
    if template.only_for not in ("", *CONCERNS):
        raise FieldError("only_for", "Choose from the list.")
    return template


def _concerns_now(enrolments: Sequence[Enrolment], today: int) -> dict[str, list[str]]:
    """The courses in which each holds. What a tutor has dismissed is left out."""
    flagged = [
        (own.title, reasons_by_kind(own.stored_reasons))
        for own in sorted(enrolments, key=lambda own: own.title)
        if own.status in ("alert", "watch") and today - own.as_of <= FRESH_DAYS
    ]
    titles = {kind: [title for title, kinds in flagged if kind in kinds] for kind in CONCERNS}
    return {kind: own for kind, own in titles.items() if own}


def _noticed(concerns: dict[str, list[str]]) -> str:
    """A sentence does not name again the courses that the one before it named."""
    sentences, named = [], None
    for kind, courses in concerns.items():
        sentence = CONCERNS[kind][1]
        if courses == named:
            sentence = re.sub(r" (in|for) \{\}", "", sentence)
        sentences.append(sentence.format(_listed(named := courses)))
    return " ".join(sentences)


def _courses(enrolments: Sequence[Enrolment]) -> list[str]:
    """Those with an open case or, failing any, those that the student is on now."""
    enrolled = [own for own in enrolments if own.enrolled]
    latest = max((own.as_of for own in enrolled), default=0)
    current = [own for own in enrolled if own.as_of >= latest - CURRENT_DAYS]
    return sorted(
        own.title for own in [own for own in enrolled if own.status == "alert"] or current
    )


def _listed(titles: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(titles[:-1]), *titles[-1:]]))
