"""Events a second through a backlog, for earlybell and its peers on one broker: `make bench`.

Each contender is a process of its own. Once it has joined its group and fallen idle it is
paused, the backlog is written, and the clock starts as it is let go. earlybell's clock stops when
the day's close and every score are stored. The counts that each has kept are then checked.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # To run as a file, too.

from benchmarks import stored
from benchmarks.contenders.launch import PEERS, checkout_process, peer_command
from benchmarks.history import workspace_with_history
from benchmarks.processes import Process, running_broker, running_workers, wait_until
from benchmarks.wire import Request, Sender, encode_singly
from benchmarks.workload import SOURCE, YESTERDAY, Workload
from earlybell.events import Activity, AnyEvent
from earlybell.log.choice import open_log
from earlybell.log.messages import CLOCK_SOURCE, source_headers
from earlybell.producers.publisher import publish
from earlybell.settings import Settings

PREFIXES = {"quix": 600_000, "faust": 60_000}  # The events that a slow peer runs.
HEADLINE = ("earlybell", "earlybell_packed", *PEERS)
REQUEST_EVENTS = 4_000
LONGEST_PAUSE_SECONDS = 4  # Or it would lose its place in its group.

# Courses, enrolments, events, and the days that those are spread over, each with its close.
SHAPES = {
    "day": (2_000, 50_000, 2_000_000, 1),
    "term": (200, 5_000, 3_000_000, 100),  # OULAD's six clicks for each enrolment a day.
    "tenfold": (20_000, 500_000, 20_000_000, 1),
    "one-course": (1, 100_000, 4_000_000, 1),
}


class Run(NamedTuple):
    events_a_second: float
    events_a_cpu_second: float
    megabytes_before: int
    megabytes_at_peak: int


class Part(NamedTuple):
    request: Request
    events: int
    clicks: int


class Backlog:
    """A workload's events and closes, encoded once for all runs."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @cached_property
    def singly(self) -> list[Part]:
        parts = []
        for source, events in self._chunks():
            headers = source_headers(source) if source == CLOCK_SOURCE else ()
            for start in range(0, len(events), REQUEST_EVENTS):
                own = events[start : start + REQUEST_EVENTS]
                count = 0 if source == CLOCK_SOURCE else len(own)
                parts.append(Part(encode_singly(own, headers), count, _clicks(own)))
        return parts

    @cached_property
    def packed(self) -> tuple[list[tuple], int]:
        """What earlybell's publisher appends to a log, and the clicks in it."""
        appends, clicks = [], 0
        recorder = SimpleNamespace(append=lambda *arguments: appends.append(arguments))
        for source, events in self._chunks():
            publish(recorder, source, events)
            clicks += _clicks(events)
        return appends, clicks

    def _chunks(self) -> Iterator[tuple[str, list[AnyEvent]]]:
        for day in self.workload.days:
            yield from ((SOURCE, events) for events in self.workload.busy_day(day))
            yield CLOCK_SOURCE, self.workload.closes(day)


def _clicks(events: list[AnyEvent]) -> int:
    return sum(type(event) is Activity for event in events)


def race(
    processes: Sequence[Process],
    writes: Iterator[object],
    wait_for_end: Callable[[], object],
    events: int,
) -> Run:
    """A backlog too long for one pause goes on being written, far faster than it is read."""
    megabytes = sum(each.megabytes() for each in processes)
    for each in processes:
        each.send_signal(signal.SIGSTOP)
    deadline = time.monotonic() + LONGEST_PAUSE_SECONDS
    for _ in writes:
        if time.monotonic() > deadline:
            break
    cpu, started = sum(each.cpu_seconds() for each in processes), time.monotonic()
    for each in processes:
        each.send_signal(signal.SIGCONT)
    for _ in writes:
        pass
    wait_for_end()
    seconds, cpu = time.monotonic() - started, sum(each.cpu_seconds() for each in processes) - cpu
    peak = sum(each.megabytes(peak=True) for each in processes)
    return Run(events / seconds, events / cpu, megabytes, peak)


def run_earlybell(name: str, backlog: Backlog, address: str) -> Run:
    kafka = None if name == "earlybell_embedded" else address
    is_packed = name in ("earlybell_packed", "earlybell_embedded")
    appends, clicks = backlog.packed if is_packed else ((), sum(p.clicks for p in backlog.singly))
    with (
        workspace_with_history(backlog.workload, kafka) as workspace,
        Sender(kafka, workspace.log.events) if kafka else nullcontext() as sender,
        running_workers(workspace, 2 if name == "earlybell_two_workers" else 1) as workers,
    ):
        before = stored.clicks(workspace)
        run = race(
            workers,
            (workspace.log.append(*each) for each in appends)
            if is_packed
            else (sender.send(part.request) for part in backlog.singly),
            lambda: wait_until(lambda: stored.is_closed(workspace, YESTERDAY), workers, 0.05),
            backlog.workload.events,
        )
        check(name, stored.clicks(workspace) - before, clicks)
    return run


def run_peer(name: str, backlog: Backlog, address: str) -> Run:
    first, *parts = [part for part in backlog.singly if part.events]
    parts = parts[: PREFIXES[name] // REQUEST_EVENTS] if name in PREFIXES else parts
    events = sum(part.events for part in parts)
    with closing(open_log(Settings(kafka=address, kafka_prefix=uuid.uuid4().hex))) as topics:
        arguments = address, topics.events, topics.partitions, first.events, first.events + events
    command = [*peer_command(name), *map(str, arguments)]
    with (
        TemporaryDirectory() as folder,
        Sender(address, topics.events) as sender,
        Process(command, cwd=folder, stdout=subprocess.PIPE, text=True) as peer,
    ):
        sender.send(first.request)  # By which the peer knows that it has joined.
        peer.stdout.readline()
        wait_until(peer.is_idle, [peer])
        writes = (sender.send(part.request) for part in parts)
        run = race([peer], writes, peer.stdout.readline, events)
        clicks = first.clicks + sum(part.clicks for part in parts)
        check(
            name, int(peer.stdout.readline()), first.events + events if name == "bare" else clicks
        )
    return run


def run_in_checkout(name: str, checkout: Process) -> Run:
    print(name, file=checkout.stdin, flush=True)
    if not (answer := checkout.stdout.readline()):
        sys.exit(f"Ended too soon: {checkout.args}")
    return Run(**json.loads(answer))


def check(name: str, counted: int, sent: int) -> None:
    if counted != sent:
        sys.exit(f"{name} counted {counted:,} of {sent:,}.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    everyone = (*HEADLINE, "earlybell_embedded", "earlybell_two_workers")
    parser.add_argument("--only", nargs="+", choices=everyone, default=HEADLINE)
    parser.add_argument(
        "--also",
        type=Path,
        metavar="CHECKOUT",
        help="another checkout of earlybell, which runs each of the chosen earlybell rows too",
    )
    parser.add_argument("--shape", choices=SHAPES, default="day")
    for size in "courses", "enrolments", "events", "days":
        parser.add_argument(f"--{size}", type=int, help="in place of the shape's")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.also and not (options.also / "benchmarks" / "peers.py").is_file():
        parser.error(f"{options.also} is not a checkout of earlybell.")
    if options.also and set(options.only) <= set(PEERS):
        parser.error("--also needs an earlybell row in --only.")
    return options


def main() -> None:
    options = parse_options()
    given = options.courses, options.enrolments, options.events, options.days
    *sizes, days = (own or usual for own, usual in zip(given, SHAPES[options.shape], strict=True))
    backlog, contenders = Backlog(Workload(*sizes, days=days)), {}
    with running_broker() as address, ExitStack() as stack:
        if also := options.also and options.also.resolve():
            checkout = stack.enter_context(checkout_process(also, address, *sizes, days))
        for name in options.only:
            contend = run_peer if name in PEERS else run_earlybell
            contenders[name] = partial(contend, name, backlog, address)
            if also and name not in PEERS:
                contenders[f"{name}@{also.name}"] = partial(run_in_checkout, name, checkout)
        runs = {name: [] for name in contenders}
        for _ in range(options.runs):  # In turn, so that a slow minute falls on all alike.
            for name, own in runs.items():
                own.append(contenders[name]())
                rate, by_cpu, *_ = own[-1]
                print(f"{name}: {rate:,.0f} a second, {by_cpu:,.0f} a CPU second", file=sys.stderr)
    medians = {
        name: Run(*(round(statistics.median(values)) for values in zip(*own, strict=True)))
        for name, own in runs.items()
    }
    if options.json:
        rates = {name: run.events_a_second for name, run in medians.items()}
        print(json.dumps(rates | {"details": {name: medians[name]._asdict() for name in rates}}))
    else:
        width = max(map(len, medians))
        print(" " * width, *(f"{field.replace('_', ' '):>20}" for field in Run._fields))
        for name, run in medians.items():
            print(f"{name:{width}}", *(f"{value:20,}" for value in run))


if __name__ == "__main__":
    main()
