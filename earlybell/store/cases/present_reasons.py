"""Reads the reasons that the worker keeps up to date in each standing."""

import msgspec

NO_REASON = "nothing stands out now; the history says why the alert was raised"


def reasons_by_kind(stored: str | None) -> dict[str, str]:
    return msgspec.json.decode(stored or "{}", type=dict[str, str])


def reasons_of_open_case(stored: str | None, first: list[str]) -> list[str]:
    """Until the worker has worded the present ones, the first are given as what they are."""
    if stored is None:
        return [f"when raised: {reason}" for reason in first]
    return [*reasons_by_kind(stored).values()] or [NO_REASON]
