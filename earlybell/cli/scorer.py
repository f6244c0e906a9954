"""A second process for `ingest`, which gets ready to score while the first reads the files.

It only saves time. Whatever it leaves undone, `ingest` finds in the journal and does itself.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from earlybell.cli.process import collect_seldom, prepare_process
from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from earlybell.settings import Settings

LEAST_BYTES = 500_000  # Smaller files are read before another process has started.


class Scorer(AbstractContextManager["Scorer"]):
    def __init__(self, settings: "Settings", paths: Sequence[Path]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_score, args=(settings, far_end), daemon=True)
        with far_end:
            if not settings.kafka and _size(paths) >= LEAST_BYTES:
                # It inherits this, or a Ctrl-C during its imports would print a traceback.
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                try:
                    self._process.start()
                finally:
                    signal.signal(signal.SIGINT, handler)

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        if self._process.pid:
            self._process.kill()
            self._process.join()

    def get_ready(self) -> None:
        """The journal holds nothing of an earlier run, so the scorer may take it over."""
        self._tell()

    def begin(self) -> None:
        """The journal holds all of this run's events."""
        self._tell()

    def wait(self, advance: Callable[[float], None]) -> None:
        """Until it has ended, for whatever reason."""
        with suppress(EOFError, ConnectionError):
            while True:
                advance(self._pipe.recv())

    def _tell(self) -> None:
        with suppress(ConnectionError):
            self._pipe.send(None)


def _size(paths: Sequence[Path]) -> int:
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files)


def _score(settings: "Settings", pipe: "Connection") -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches both processes.
    prepare_process()
    collect_seldom()
    from earlybell.workspace import Workspace

    def wait() -> None:
        if not pipe.poll():  # There is time to spare, and most files need this to be scored.
            import_module("river.linear_model")
        pipe.recv()

    # If it fails, `ingest` meets the same error and reports it.
    with suppress(EarlybellError, EOFError, OSError):
        pipe.recv()
        with Workspace(settings) as workspace:
            # Each share is sent once, or the pipe would fill before `ingest` reads it.
            workspace.process_journal_after(wait, cache(pipe.send))
    os._exit(0)  # Freeing its objects one by one would keep `ingest` waiting.
