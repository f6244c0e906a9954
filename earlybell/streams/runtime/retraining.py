"""Retrains periodically, in a process of its own so that scoring never waits for it."""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress

from earlybell.settings import Settings
from earlybell.store.models import Registry
from earlybell.streams.runtime.metrics import Metrics

CHECK_SECONDS = 60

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
    arguments = "-m", "earlybell.training", *map(str, given)
    # Anyone on the machine can read a command line, and the URL holds a password.
    url = {"EARLYBELL_DATABASE": settings.database.get_secret_value() if settings.database else ""}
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
