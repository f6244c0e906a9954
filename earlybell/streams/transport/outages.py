"""Starts a job again once the store or Kafka is back, a course has failed, or a lease is lost."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka.errors import KafkaError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential_jitter

from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.log.brokers import KafkaUnavailable
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.runtime.worker import PartitionLost

OUTAGES = StoreUnavailable, KafkaUnavailable, CoursesFailed, PartitionLost
LONGEST_WAIT_SECONDS = 5

logger = logging.getLogger(__name__)


def _is_news(record: logging.LogRecord) -> bool:
    """Faust would add tracebacks to failures that we explain, and to its thread's ending first."""
    error = record.exc_info and record.exc_info[1]
    is_explained = isinstance(error, EarlybellError | KafkaError)
    return not is_explained and str(error) != "Event loop is closed"


for _name in "app", "agents.actor", "consumer", "tables.recovery", "transport.consumer":
    logging.getLogger(f"faust.{_name}").addFilter(_is_news)
# While a broker is down it logs 40 errors a second. The service says so once in five seconds.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


async def outlasting_outages(job: Callable[[], Awaitable[None]]) -> None:
    """It never gives up: a new process could do no better, and would be slower to start."""
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(OUTAGES),
        wait=wait_exponential_jitter(0.5, LONGEST_WAIT_SECONDS),
        before_sleep=_report,
    ):
        with attempt:
            await job()


async def logging_failure(step: Awaitable[Any]) -> Any:
    """For steps that are tried again: a broker that is down must not stop the scoring."""
    try:
        return await step
    except (StoreUnavailable, CoursesFailed):
        raise
    except EarlybellError as error:
        logger.error("%s", error)
        return None


def _report(state: RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    logger.error("%s Trying again in %.0f s.", error, state.upcoming_sleep)
