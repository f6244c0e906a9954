"""Runs blocking work that talks to another server, without letting that server hold up a stop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

STOP_SECONDS = 15  # Supervisors allow about a minute for the whole stop.


async def run_until_stopped(work: Callable[[], object], stop: threading.Event) -> None:
    """If cancelled, it sets `stop` and waits STOP_SECONDS. The work then ends with the process.

    `asyncio.to_thread` would not do: Python waits for its threads however long they take.
    """
    result = Future[object]()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        await asyncio.wrap_future(result)
    except asyncio.CancelledError:
        stop.set()
        thread.join(STOP_SECONDS)
        raise
