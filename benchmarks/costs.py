"""What a command, or a request to a running server, costs."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from benchmarks.processes import EARLYBELL, ROOT, Process, environment, megabytes_of
from earlybell.settings import Settings


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int


# Each cost comes with the name of its row in a table. Of several, the row shows the slowest.
Costs = Iterator[tuple[str, Cost]]


def run(
    settings: Settings, *arguments: object, says: str = "", program: Sequence[str] = EARLYBELL
) -> Cost:
    """It must succeed, and what it prints must match `says`."""
    command, started, megabytes = [*program, *map(str, arguments)], time.monotonic(), 0
    with TemporaryFile() as said:
        out = subprocess.DEVNULL if arguments[0] == "convert" else said
        process = Process(command, cwd=ROOT, env=environment(settings), stdout=out, stderr=said)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(IndexError, OSError):  # One of them is ending.
                megabytes = max(megabytes, _megabytes_with_children(process.pid))
            time.sleep(0.01)
        seconds, (_, process.returncode, usage) = time.monotonic() - started, ended
        said.seek(0)
        text = said.read().decode()
    if process.returncode or not re.search(says, text):
        sys.exit(f"{' '.join(command)} said:\n{text[-2000:]}")
    return _noted(Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes), command[2:])


def cost_to(server: Process, act: Callable[[], object], what: str = "") -> Cost:
    before, started = server.cpu_seconds(), time.monotonic()
    act()
    seconds = time.monotonic() - started
    return _noted(Cost(seconds, server.cpu_seconds() - before, server.megabytes(peak=True)), [what])


def _megabytes_with_children(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(megabytes_of(int(each), peak=True) for each in (pid, *children))


def _noted(cost: Cost, words: Sequence[str]) -> Cost:
    what = " ".join(words)[:100]
    print(f"{cost.seconds:6.2f} s, {cost.cpu_seconds:6.2f} s of CPU: {what}", file=sys.stderr)
    return cost
