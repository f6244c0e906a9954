"""Measures the gateway and the Moodle log readers, each as its own process.

python -m benchmarks.intake [--kafka]
"""

import argparse
import asyncio
import csv
import json
import os
import random
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.local_kafka import Broker, free_port

EARLYBELL = [sys.executable, "-m", "earlybell"]
SITE = "https://moodle.example.edu"
STUDENTS, COURSES, MODULES = 2000, 20, 200
TERM_START = datetime(2025, 1, 13, tzinfo=UTC)
TERM_SECONDS = 100 * 86_400
KINDS = ("page", "resource", "forum", "quiz", "assign", "url")


def statement(draw: random.Random) -> dict[str, object]:
    """As Moodle's plugin writes one: no id, and about 1.3 kB."""
    student, module = draw.randrange(STUDENTS), draw.randrange(MODULES)
    kind = KINDS[module % len(KINDS)]

    def activity(path: str, type_: str) -> dict[str, object]:
        definition = {"name": {"en": f"The {path}"}, "type": f"https://w3id.org/xapi/types/{type_}"}
        return {"id": f"{SITE}/{path}", "definition": definition, "objectType": "Activity"}

    info = {"event_name": f"\\mod_{kind}\\event\\course_module_viewed", "http://moodle.org": "4.5"}
    return {
        "actor": {"account": {"homePage": SITE, "name": str(student + 9)}, "name": f"S {student}"},
        "verb": {"id": "http://id.tincanapi.com/verb/viewed", "display": {"en": "Viewed"}},
        "object": activity(f"mod/{kind}/view.php?id={module}", kind),
        "timestamp": (TERM_START + timedelta(seconds=draw.randrange(TERM_SECONDS))).isoformat(),
        "context": {
            "contextActivities": {
                "category": [activity("", "lms")],
                "parent": [
                    activity("course/section.php?id=1", "section"),
                    activity(f"course/view.php?id={student % COURSES + 2}", "course"),
                ],
            },
            "extensions": {"http://lrs.learninglocker.net/define/extensions/info": info},
            "registration": str(uuid.UUID(int=draw.getrandbits(128))),
            "language": "en",
            "platform": "Moodle",
        },
    }


async def post_all(port: int, requests: list[bytes], connections: int, status: bytes) -> float:
    """Seconds taken. Bare sockets, so that the client leaves the machine to the gateway."""
    waiting = iter(requests)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if head.split()[1] != status:
                raise SystemExit(f"The gateway answered {head!r}")
            if length := head.partition(b"content-length: ")[2]:
                await reader.readexactly(int(length.split()[0]))
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(connections)))
    return time.perf_counter() - started


def cpu_seconds(process: int) -> float:
    """Unlike the time on the clock, it changes little on a busy machine."""
    user, system = Path(f"/proc/{process}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure_gateway(folder: Path, kafka: str | None) -> None:
    data, port, draw = ["--data", str(folder / "data")], free_port(), random.Random(0)
    added = subprocess.run([*EARLYBELL, "sources", "add", "moodle", *data], capture_output=True)

    def request(line: str, body: object) -> bytes:
        text = json.dumps(body).encode()
        return (
            f"{line} HTTP/1.1\r\nHost: gateway\r\nContent-Length: {len(text)}\r\n"
            f"Authorization: Bearer {added.stdout.decode().strip()}\r\n\r\n"
        ).encode() + text

    def batches(count: int, size: int) -> list[bytes]:
        bodies = ([statement(draw) for _ in range(size)] for _ in range(count))
        return [request("POST /xapi/statements", body) for body in bodies]

    def puts(count: int) -> list[bytes]:
        lines = (f"PUT /xapi/statements?statementId={uuid.uuid4()}" for _ in range(count))
        return [request(line, statement(draw)) for line in lines]

    runs = [
        ("batches of 100, 32 connections", batches(800, 100), 32, 100, b"200"),
        ("batches of 100, 8 connections", batches(400, 100), 8, 100, b"200"),
        ("batches of 100, 1 connection", batches(150, 100), 1, 100, b"200"),
        ("single PUTs, 32 connections", puts(5000), 32, 1, b"204"),
        ("single PUTs, 1 connection", puts(500), 1, 1, b"204"),
        ("one batch of 1,000", batches(1, 1000), 1, 1000, b"200"),
        ("one batch of 10,000", batches(1, 10_000), 1, 10_000, b"200"),
    ]
    where = ["--kafka", kafka] if kafka else []
    command = [*EARLYBELL, "gateway", "--port", str(port), *data, *where]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as gateway:
        try:
            while gateway.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            asyncio.run(post_all(port, batches(50, 100), 8, b"200"))  # A warm-up.
            for name, requests, connections, size, status in runs:
                before = cpu_seconds(gateway.pid)
                seconds = asyncio.run(post_all(port, requests, connections, status))
                cpu = (cpu_seconds(gateway.pid) - before) / (len(requests) * size) * 1e6
                rate = len(requests) * size / seconds
                print(
                    f"{'Kafka' if kafka else 'journal'}, {name}: {rate:,.0f}/s, {cpu:.0f} µs of CPU"
                )
        finally:
            gateway.terminate()


def clicks(rows: int) -> Iterator[tuple[datetime, int, int, str]]:
    """Newest first, as Moodle exports them: when, who, which module, and its kind."""
    draw = random.Random(0)
    for row in range(rows, 0, -1):
        module = draw.randrange(MODULES)
        when = TERM_START + timedelta(seconds=row * TERM_SECONDS // rows)
        yield when, draw.randrange(STUDENTS) + 9, module, KINDS[module % len(KINDS)]


def report_rows(rows: int) -> Iterator[list[object]]:
    header = "Time,User full name,Affected user,Event context,Component,Event name,Description"
    yield [*header.split(","), "Origin", "IP address"]
    for when, user, module, kind in clicks(rows):
        what = f"the '{kind}' activity with course module id '{module}'"
        description = (
            f"The user with id '{user}' viewed {what if module % 5 else 'the course with id 7'}."
        )
        context = f"{kind}: Week {module}", kind, "Course module viewed"
        yield [f"{when:%d/%m/%y, %H:%M:%S}", f"S {user}", "-", *context, description, "web", "::1"]


def table_rows(rows: int) -> Iterator[list[object]]:
    header = (
        "id eventname component action target objecttable objectid crud edulevel contextid "
        "contextlevel contextinstanceid userid courseid relateduserid anonymous other timecreated "
        "origin ip realuserid"
    )
    yield [*header.split()]
    for id_, (when, user, module, kind) in enumerate(clicks(rows), start=1):
        name = f"\\mod_{kind}\\event\\course_module_viewed"
        what = name, f"mod_{kind}", "viewed", "course_module", kind, module, "r", 2, 99, 70, module
        yield [id_, *what, user, 7, "\\N", 0, "null", int(when.timestamp()), "web", "::1", "\\N"]


def measure_log(folder: Path, name: str, rows_of: Callable[[int], Iterator[list[object]]]) -> None:
    for rows in 100_000, 1_000_000:
        with (folder / "log.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows_of(rows))
        command = [*EARLYBELL, "convert", str(folder / "log.csv"), "--data", str(folder / "none")]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        said = process.stderr.read().decode() if process.stderr else ""
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if f"{rows:,} converted" not in said:
            raise SystemExit(said)
        cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(f"{name}, {rows:,} rows: {seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", action="store_true", help="also on a local broker")
    parser.add_argument("--only", choices=["gateway", "files"])
    arguments = parser.parse_args()
    with ExitStack() as stack:

        def folder() -> Path:
            return Path(stack.enter_context(TemporaryDirectory(prefix="earlybell-")))

        if arguments.only != "gateway":  # First, since a child's peak memory starts at ours.
            measure_log(folder(), "log report", report_rows)
            measure_log(folder(), "log table", table_rows)
        if arguments.only != "files":
            measure_gateway(folder(), None)
            if arguments.kafka:
                measure_gateway(folder(), stack.enter_context(Broker(folder())).address)


if __name__ == "__main__":
    main()
