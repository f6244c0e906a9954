"""The topic changes under running workers. They stop and say why, and so does the next to start."""

import signal
import time
from contextlib import closing

from kafka import KafkaAdminClient

from chaos.load import DIRECT_SOURCE, LIVE_COURSES, TERM_SOURCE
from chaos.run import Run

OTHER_LOG = "follows another log.*--adopt-log"
DELETED = "Kafka has deleted offsets.*--adopt-log"


def lost_to_retention(run: Run) -> float:
    run.store_term()
    for worker in run.deployment.workers:
        worker.send(signal.SIGSTOP)
    for _ in range(3):  # More than the fetch that each has waiting can bring.
        clicks = [run.load.fresh_clicks(name, [0]) for name in LIVE_COURSES]
        run.load.deliver(DIRECT_SOURCE, clicks)
        time.sleep(0.2)
    with _admin(run) as admin:
        admin.delete_records(run.deployment.ends())
    for worker in run.deployment.workers:
        worker.send(signal.SIGCONT)
    return _stop_then_adopt(run, "(deleted offsets|no longer has).*--adopt-log", DELETED)


def recreated_topic(run: Run) -> float:
    run.store_term()
    layout = {"num_partitions": run.deployment.partitions, "replication_factor": 1}
    with _admin(run) as admin:
        admin.delete_topics([run.deployment.events])
        admin.create_topics({run.deployment.events: layout})
    return _stop_then_adopt(run, "has been deleted.*--adopt-log", OTHER_LOG)


def more_partitions(run: Run) -> float:
    run.store_term()
    run.deployment.partitions += 1
    with _admin(run) as admin:
        admin.create_partitions({run.deployment.events: run.deployment.partitions})
    return _stop_then_adopt(run, "from 4 partitions to 5.*--adopt-log", OTHER_LOG)


def _admin(run: Run) -> closing[KafkaAdminClient]:
    return closing(KafkaAdminClient(bootstrap_servers=run.deployment.kafka))


def _stop_then_adopt(run: Run, when_running: str, at_start: str) -> float:
    """Do as the message says: adopt the log, and send again what may have been lost."""
    deployment = run.deployment
    for worker in [deployment.release(each) for each in deployment.workers]:
        worker.ends(1, when_running)
    deployment.start("worker").ends(1, at_start)
    deployment.add_worker("--adopt-log")
    seconds = run.recovery()
    run.load.resend(each for each in run.load.acknowledged[:] if each[0] != TERM_SOURCE)
    return seconds
