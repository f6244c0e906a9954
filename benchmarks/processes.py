"""The processes under test, watched from outside through Linux's /proc and their own metrics."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from earlybell.settings import PREFIX, Settings
from earlybell.workspace import Workspace
from scripts.local_kafka import Broker

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "benchmarks"
EARLYBELL = (sys.executable, "-m", "earlybell")
IDLE_SHARE = 0.1  # Of a core.
PATIENCE_SECONDS = 1800


def megabytes_of(pid: int, peak: bool) -> int:
    """The peak that `getrusage` gives would start from that of the process's parent."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) // 1000


class Process(subprocess.Popen):
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, peak: bool = False) -> int:
        return megabytes_of(self.pid, peak)

    def is_idle(self, seconds: float = 1.0) -> bool:
        before = self.cpu_seconds()
        time.sleep(seconds)
        return self.cpu_seconds() - before < IDLE_SHARE * seconds

    def __exit__(self, *details: object) -> None:
        self.kill()
        super().__exit__(*details)


class Worker(Process):
    def __init__(self, settings: Settings, role: str = "worker") -> None:
        self._held = socket.socket()  # Or a client could take the port before the worker listens.
        self._held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._held.bind(("127.0.0.1", 0))
        self.port = self._held.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*EARLYBELL, role, "--port", str(self.port)]
        super().__init__(command, cwd=ROOT, env=environment(settings), stdout=sys.stderr)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._held.close()

    def samples(self, name: str) -> list:
        """None at all until it listens."""
        with suppress(OSError), urlopen(f"{self.url}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
            return [each for family in families for each in family.samples if each.name == name]
        return []


def environment(settings: Settings) -> dict[str, str]:
    """In which a command has these settings."""
    given = settings.model_dump(exclude_defaults=True)
    if settings.database:
        given["database"] = settings.database.get_secret_value()
    return os.environ | {PREFIX + name.upper(): str(value) for name, value in given.items()}


def wait_until(
    is_so: Callable[[], object], processes: Sequence[Process], every: float = 0.02
) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        if ended := [each.args for each in processes if each.poll() is not None]:
            sys.exit(f"Ended too soon: {ended}")
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {[each.args for each in processes]}")
        time.sleep(every)


@contextmanager
def running_workers(
    workspace: Workspace, count: int = 1, **changes: object
) -> Iterator[list[Worker]]:
    """Yields once they have shared out the partitions, read their state and fallen idle."""
    settings = workspace.settings.model_copy(update=changes)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(settings)) for _ in range(count)]

        def are_ready() -> bool:
            owned = [len(each.samples("earlybell_consumer_lag_messages")) for each in workers]
            shared_out = all(owned) and sum(owned) == workspace.log.partitions
            return shared_out and all(each.is_idle() for each in workers)

        wait_until(are_ready, workers, every=0.3)
        yield workers


@contextmanager
def running_site(settings: Settings) -> Iterator[Worker]:
    """`serve`, once it has read its state and fallen idle."""
    with Worker(settings, "serve") as server:
        wait_until(
            lambda: server.samples("earlybell_consumer_lag_messages") and server.is_idle(), [server]
        )
        yield server


@contextmanager
def running_broker(java_options: Sequence[str] = ()) -> Iterator[str]:
    """Yields its address. SIGTERM then unwinds as Ctrl-C does, so that no process is left."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    at_once = {"log.segment.delete.delay.ms": "0"}
    with (
        TemporaryDirectory() as folder,
        Broker(Path(folder), extra=at_once, java_options=java_options) as broker,
    ):
        yield broker.address
