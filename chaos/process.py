"""An `earlybell` command in a process of its own, watched from outside."""

import multiprocessing
import os
import re
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from chaos.waiting import expect, wait_for
from scripts.local_kafka import free_port

ROOT = Path(__file__).parent.parent

# Imports are most of a worker's start, and would be half of the suite's CPU time.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["chaos.preload"])
_REAPING = threading.Lock()  # multiprocessing loses a status that two threads ask for at once.


class Process:
    """It has a folder of its own: no two share a disk."""

    def __init__(self, folder: Path, arguments: list[str], settings: dict[str, object]) -> None:
        self.name, self._log = folder.name, folder.with_suffix(".log")
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        folder.mkdir()
        self._log.touch()
        how = folder, self._log, arguments, settings | {"port": port}
        self._child = _FORKS.Process(target=_run_command, args=how)
        with _REAPING:
            self._child.start()
        self.pid = self._child.pid or 0

    def status(self) -> int | None:
        with _REAPING:
            return self._child.exitcode

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def get(self, path: str) -> str:
        """Empty if it does not answer."""
        with suppress(OSError), urlopen(self.url + path, timeout=5) as response:
            return str(response.read().decode())
        return ""

    def partitions(self) -> list[int]:
        found = re.findall(r'lag_messages\{partition="(\d+)"', self.get("/metrics"))
        return list(map(int, found))

    def send(self, number: signal.Signals) -> None:
        if self.status() is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        """With its children, as when a machine dies."""
        if self.status() is None:
            with suppress(ProcessLookupError):  # It may not have made its group yet.
                os.killpg(self.pid, signal.SIGKILL)
            self._child.kill()
            wait_for(f"{self.name} to die", lambda: self.status() is not None)

    def ends(self, status: int, saying: str = "") -> None:
        """Wait for it to exit with this status, and these words in its last line."""
        wait_for(f"{self.name} to exit", lambda: self.status() is not None)
        last = (self.output().splitlines() or [""])[-1]
        expect(
            self.status() == status and re.search(saying, last),
            f"{self.name} should exit with {status}, saying {saying!r}. "
            f"It exited with {self.status()}, saying: {last}",
        )


def _run_command(
    folder: Path, log: Path, arguments: list[str], settings: dict[str, object]
) -> None:
    from earlybell.cli import main

    os.setpgid(0, 0)
    os.chdir(folder)
    with log.open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    for name in [name for name in os.environ if name.startswith("EARLYBELL_")]:
        del os.environ[name]
    os.environ |= {f"EARLYBELL_{name.upper()}": str(value) for name, value in settings.items()}
    os.environ["PYTHONPATH"] = str(ROOT)
    sys.argv = ["earlybell", *arguments]
    main()
