"""Retrains periodically, in a process of its own so that scoring never waits for it."""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from earlybell import logs
from earlybell.errors import EarlybellError
from earlybell.settings import Settings
from earlybell.store.database import Database
from earlybell.store.registry import Registry
from earlybell.streams.metrics import Metrics

CHECK_SECONDS = 60
_DATABASE = "EARLYBELL_DATABASE"

logger = logging.getLogger(__name__)


async def retrain_when_due(settings: Settings, registry: Registry, metrics: Metrics) -> None:
    period = settings.retrain_hours * 3600
    while True:
        await asyncio.sleep(min(CHECK_SECONDS, period or CHECK_SECONDS))
        if period and (training := registry.begin_training(time.time(), time.time() - period)):
            await supervise(settings, registry, training)
            ended = next(each for each in registry.trainings() if each.id == training)
            metrics.trainings.labels(ended.result).inc()
            logger.info("Training %s: %s", ended.result, ended.message)


async def supervise(settings: Settings, registry: Registry, training: str) -> None:
    """Run a training to its end, and say why if it could not say so itself."""
    given = settings.data, training, settings.training_effort, settings.log_format
    arguments = "-m", __name__, *map(str, given)
    # Anyone on the machine can read a command line, and the URL holds a password.
    url = {_DATABASE: settings.database.get_secret_value() if settings.database else ""}
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, env=os.environ | url)
    why = "The worker stopped while it ran."
    try:
        async with asyncio.timeout(settings.training_minutes * 60):
            while process.returncode is None:
                registry.renew(training, time.time())
                with suppress(TimeoutError):
                    async with asyncio.timeout(10):
                        await process.wait()
        code = process.returncode
        why = (
            f"Its process was killed by signal {-code}."
            if code < 0
            else f"Its process ended with status {code}."
        )
    except TimeoutError:
        why = f"It was stopped after {settings.training_minutes:g} minutes (training_minutes)."
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        registry.end_training(training, "failed", why)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    logs.configure(sys.argv[4])
    from earlybell.streams.retraining.challenge import challenge

    with suppress(EarlybellError):  # It is on record.
        place = SecretStr(os.environ[_DATABASE]) or Path(sys.argv[1])
        challenge(Database(place), sys.argv[2], float(sys.argv[3]), only_if_new=True)
