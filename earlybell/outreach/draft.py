"""A first message to a student, for their tutor to change and send. It names no risk or model."""

from collections.abc import Sequence

from earlybell.store.cases.casework import Case

_NOTICED = {
    "never_started": "I haven't seen you in {} yet, and wondered if anything is in the way.",
    "stopped": "I haven't seen you in {} for a little while.",
    "fading": "I haven't seen much of you in {} lately.",
    "missed_classes": "I have missed you in class for {}.",
    "missed_work": "I don't seem to have all of your work for {}.",
    "low_marks": "I'd be glad to go through your recent work in {} with you.",
}


def draft_message(student: str | None, tutor: str, cases: Sequence[Case]) -> tuple[str, str]:
    """The subject and the body. It speaks only of what holds now."""
    noticed = [
        sentence.format(" and ".join(titles))
        for kind, sentence in _NOTICED.items()
        if (titles := [case.title for case in cases if kind in case.kinds])
    ]
    return "How are things going?", "\n\n".join(
        [
            f"Hello {student}," if student else "Hello,",
            " ".join([*noticed, "How are things going?"]),
            "If a short chat would help, tell me a time that suits you. "
            "You are not in any trouble, and there is usually something we can do.",
            f"Best wishes,\n{tutor}",
        ]
    )
