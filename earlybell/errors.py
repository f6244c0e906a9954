"""The errors that reach users as a message rather than a traceback."""


class EarlybellError(Exception):
    """Something the user can put right. The text names the cause and the fix."""


class FieldError(EarlybellError):
    """One input is at fault, so a form can show the text beside it."""

    def __init__(self, field: str, text: str) -> None:
        super().__init__(text)
        self.field = field


class DamagedState(EarlybellError):
    """Stored bytes are not as they were written."""


class StoreUnavailable(EarlybellError):
    """The store is unreachable, busy or full, so the same call may work later.

    If the connection broke during a commit, the write may have been made all the same.
    """


def printable(text: str) -> str:
    """Control characters in an id must not drive the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    )
