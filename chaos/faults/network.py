"""One worker's packets vanish. Another takes over, and the first comes back with no restart."""

import sys
import time

from chaos.faults.outages import CannotRun
from chaos.link import KafkaLink, Link
from chaos.run import Run

CUT_SECONDS = 12  # At least. It is longer than a request to Kafka may take.


def cut_from_kafka(run: Run) -> float:
    """The worker can still write to the store, and does not know that its partitions have gone."""
    link = run.enter_context(KafkaLink(run.deployment.kafka))
    return _cut(run, link, kafka=link.address)


def cut_from_database(run: Run) -> float:
    """Kafka still hears from the worker, so it has to notice, and leave its group."""
    link = run.enter_context(Link([port := run.postgres.port]))
    url = run.deployment.database.replace(f":{port}/", f":{link.ports[port]}/")
    return _cut(run, link, database=url)


def _cut(run: Run, link: Link, **through_link: str) -> float:
    if sys.platform != "linux":
        raise CannotRun("it needs Linux's socket filters")
    run.deployment.add_worker(**through_link)
    run.have_workers(2)
    run.recovery()
    run.await_moment()
    link.cut()
    seconds = run.recovery()
    time.sleep(max(0, CUT_SECONDS - seconds))
    link.mend(old_connections=run.seed % 2 == 0)
    run.have_workers(2)
    run.recovery()
    return seconds
