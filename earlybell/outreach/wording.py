"""What e-mail and chat say. Unless told otherwise, it is a count and a link."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from earlybell.store.cases.casework import Case

MOST_NAMED = 50


@dataclass(frozen=True)
class Wording:
    address: str
    with_names: bool

    def subject(self, cases: Sequence[Case]) -> str:
        """Never holds users' text."""
        count = len({case.student for case in cases})
        if not count:
            return "A test from earlybell"
        return f"{count:,} student{'s' * (count != 1)} may be worth a conversation"

    def body(self, cases: Sequence[Case]) -> str:
        if not cases:
            return f"Alerts will arrive here. The inbox is at {self.address}/inbox\n"
        opening = f"{self.subject(cases)}."
        if worse := len({case.student for case in cases if case.came_back}):
            opening += f" For {worse:,} of them, things have got worse since the alert."
        parts = [opening, *(_people(cases) if self.with_names else [])]
        return "\n\n".join([*parts, f"{self._link(cases)}\n"])

    def _link(self, cases: Sequence[Case]) -> str:
        """A student's page has their id in its address, so a message with no names avoids it."""
        if self.with_names and len({case.student for case in cases}) == 1:
            return f"Open their page: {self.address}/student?{urlencode({'id': cases[0].student})}"
        return f"Open your inbox: {self.address}/inbox"


def _said(case: Case) -> list[str]:
    return [*["has got worse since the alert"] * bool(case.came_back), *case.reasons]


def _people(cases: Sequence[Case]) -> list[str]:
    by_student = defaultdict(list)
    for case in sorted(cases, key=lambda case: -case.risk_now):
        by_student[case.student].append(case)
    paragraphs = []
    for own in list(by_student.values())[:MOST_NAMED]:
        lines = [f"- {case.title}: {reason}" for case in own for reason in _said(case)]
        lines.insert(0, own[0].name or own[0].student)
        paragraphs.append("\n".join(" ".join(line.split()) for line in lines))
    more = len(by_student) - MOST_NAMED
    return paragraphs + ([f"And {more:,} more."] if more > 0 else [])
