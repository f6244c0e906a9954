"""The one error that reaches users as a message rather than a traceback."""


class EarlybellError(Exception):
    """Something the user can put right. The text names the cause and the fix."""
