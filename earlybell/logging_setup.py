"""The logs of a process that keeps running: text or JSON on stderr, with no personal data.

Our own messages are written to name nobody. An unexpected error's text, and the values that a
library puts in its messages, may hold anything, so only their types are logged.
"""

import logging
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Mapping
from types import TracebackType

from pythonjsonlogger.json import JsonFormatter

from earlybell.errors import EarlybellError

_NAMES_NOBODY = "earlybell", "aiokafka"  # The Kafka client speaks only of brokers and offsets.

logger = logging.getLogger(__name__)


def configure(log_format: str) -> None:
    """Takes over every logger, warnings and uncaught exceptions."""
    handler = logging.StreamHandler()
    handler.addFilter(_make_impersonal)
    handler.setFormatter(
        JsonFormatter(
            "%(levelname)s %(name)s %(message)s",
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
            timestamp="time",
        )
        if log_format == "json"
        else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("earlybell").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # Its failures reach us as exceptions.
    logging.raiseExceptions = False  # A message that cannot be formatted would be printed raw.
    warnings.showwarning = _log_warning
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)
    sys.unraisablehook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: object, **__: object
) -> None:
    logger.warning("%s at %s:%d.", category.__name__, filename, lineno)


def _log_uncaught(_: object, error: BaseException | None, __: TracebackType | None) -> None:
    logger.critical("An error was not caught.", exc_info=error)


def _make_impersonal(record: logging.LogRecord) -> bool:
    is_trusted = record.name.startswith(_NAMES_NOBODY)

    def shown(value: object) -> object:
        if isinstance(value, BaseException):
            return _named(value)
        return value if is_trusted or isinstance(value, int | float) else _Hidden(value)

    if isinstance(record.args, Mapping):
        record.args = {name: shown(value) for name, value in record.args.items()}
    else:
        record.args = tuple(map(shown, record.args or ()))
    record.msg = _named(record.msg) if isinstance(record.msg, BaseException) else record.msg
    if record.name == "asyncio":  # It writes a callback's arguments, and a task's error, itself.
        record.msg, record.args = str(record.msg).partition("\n")[0].partition("(")[0], ()
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_text = _trace(error)
    record.exc_info = None
    for extra in vars(record).keys() - vars(logging.makeLogRecord({})).keys():
        delattr(record, extra)
    return True


class _Hidden:
    def __init__(self, value: object) -> None:
        self._type = type(value).__name__

    def __repr__(self) -> str:
        return f"<{self._type}>"


def _named(error: BaseException) -> str:
    if isinstance(error, EarlybellError):
        return str(error)
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f"{name}: {os.strerror(error.errno)}"
    return name


def _trace(error: BaseException) -> str:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "\n\n".join(
        "Traceback (most recent call last):\n"
        + "".join(traceback.format_tb(each.__traceback__))
        + _named(each)
        for each in reversed(chain)
    )
