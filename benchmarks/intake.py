"""Events a second through each of the gateway's routes, with the gateway as its own process."""

import argparse
import asyncio
import json
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import exports
from benchmarks.processes import EARLYBELL, Process, running_broker, wait_until
from scripts.local_kafka import free_port

XAPI, PUT = "POST /xapi/statements", "PUT /xapi/statements"
ITEMS = {
    XAPI: exports.statement,
    PUT: exports.statement,
    "POST /caliper": exports.caliper_event,
    "POST /canvas": exports.live_event,
    "POST /events": exports.own_event,
}
RUNS = (  # A route, events to a request, connections and requests.
    (XAPI, 100, 32, 800),
    (XAPI, 100, 8, 400),
    (XAPI, 100, 1, 150),
    (XAPI, 1_000, 1, 4),
    (XAPI, 10_000, 1, 1),
    (PUT, 1, 32, 5_000),
    (PUT, 1, 1, 500),
    ("POST /caliper", 100, 32, 400),
    ("POST /caliper", 10_000, 1, 1),
    ("POST /canvas", 1, 32, 3_000),
    ("POST /events", 1, 32, 3_000),
    ("POST /events", 100, 32, 800),
    ("POST /events", 10_000, 1, 1),
)


def requests_to(route: str, size: int, count: int, token: str) -> Iterator[bytes]:
    items = map(ITEMS[route], exports.clicks(size * count))
    for _ in range(count):
        body = [next(items) for _ in range(size)]
        text = json.dumps(body if size > 1 else body[0]).encode()
        query = f"?statementId={uuid.uuid4()}" if route == PUT else ""
        yield (
            f"{route}{query} HTTP/1.1\r\nHost: gateway\r\nContent-Length: {len(text)}\r\n"
            f"Authorization: Bearer {token}\r\n\r\n"
        ).encode() + text


async def post_all(port: int, requests: list[bytes], connections: int) -> float:
    """Seconds taken. Bare sockets, so that the client leaves the machine to the gateway."""
    waiting = iter(requests)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if head.split()[1] not in (b"200", b"204"):
                raise SystemExit(f"The gateway answered {head!r}")
            if length := head.partition(b"content-length: ")[2]:
                answer = await reader.readexactly(int(length.split()[0]))
                if answer.startswith(b"{") and b'"skipped":{},"rejected":0' not in answer:
                    raise SystemExit(f"The gateway answered {answer!r}")
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(connections)))
    return time.perf_counter() - started


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def measure(folder: Path, kafka: str | None, scale: float) -> None:
    data, port = ["--data", str(folder)], free_port()
    token = subprocess.check_output(
        [*EARLYBELL, "sources", "add", "moodle", *data], text=True
    ).strip()
    where = ["--kafka", kafka] if kafka else []
    with Process([*EARLYBELL, "gateway", "--port", str(port), *data, *where]) as gateway:
        wait_until(lambda: is_listening(port), [gateway])
        asyncio.run(post_all(port, list(requests_to(XAPI, 100, 50, token)), 8))  # A warm-up.
        for route, size, connections, count in RUNS:
            requests = list(requests_to(route, size, max(1, round(count * scale)), token))
            events, before = len(requests) * size, gateway.cpu_seconds()
            rate = events / asyncio.run(post_all(port, requests, connections))
            cpu = (gateway.cpu_seconds() - before) / events * 1e6
            log = "Kafka" if kafka else "journal"
            print(f"| {log} | {route} | {size:,} | {connections} | {rate:,.0f} | {cpu:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", action="store_true", help="also on a local broker")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the requests")
    options = parser.parse_args()
    print("| Log | Route | Events a request | Connections | Events a second | CPU, µs an event |")
    print("|---|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        measure(Path(scratch, "embedded"), None, options.scale)
        if options.kafka:
            with running_broker() as address:
                measure(Path(scratch, "data"), address, options.scale)


if __name__ == "__main__":
    main()
