"""The same agents on Apache Kafka."""

import json
import time
from contextlib import closing
from datetime import date, timedelta

import httpx2
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import UserScramCredentialUpsertion

from chaos.link import KafkaLink
from earlybell.errors import EarlybellError
from earlybell.log.topics import Topics
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.store.state.checkpoints import Checkpoints
from tests.programs import KAFKA_PASSWORD, KAFKA_USER, eventually


def count(earlybell, result):
    tallies = Checkpoints(Database(earlybell.data)).tallies()
    return sum(events for (_, own), (events, _) in tallies.items() if own == result)


def topic(earlybell, name):
    return f"{earlybell.settings['kafka_prefix']}.{name}"


def click(number, course="BIO"):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return json.dumps(
        {"id": f"c{number}", "type": "activity", "time": now, "course": course, "student": "s1"}
    )


def test_a_real_course_gives_the_same_counts_and_scores_as_embedded(on_kafka, aaa_embedded, shared):
    done = on_kafka("ingest", shared / "data/oulad", "--course", "AAA-2014J")
    assert done.stdout.startswith("173,150 published")
    worker = on_kafka.serve("worker")
    checkpoints = Checkpoints(Database(on_kafka.data))
    eventually(lambda: checkpoints.scores("AAA-2014J") and not checkpoints.has_stale())

    def by_key(rows, value, *keys):
        return {tuple(row[key] for key in keys): float(row[value]) for row in rows}

    scores = [
        by_key(each.rows("scores"), "risk", "student", "date") for each in (on_kafka, aaa_embedded)
    ]
    assert len(scores[0]) > 80_000
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
    totals = [
        by_key(each.rows("students"), "activity", "student") for each in (on_kafka, aaa_embedded)
    ]
    assert totals[0] == totals[1]
    assert [row["id"] for row in on_kafka.rows("alerts")] == [
        row["id"] for row in aaa_embedded.rows("alerts")
    ]
    worker.terminate()
    assert worker.wait() == 0

    del on_kafka.settings["kafka"]
    assert (
        "follows another log"
        in on_kafka("ingest", on_kafka.write("one.jsonl", [click(1)]), status=1).stderr
    )


def test_any_client_can_publish_and_open_cases_reach_the_alerts_topic(on_kafka, broker):
    start = date.fromtimestamp(time.time()) - timedelta(30)  # noqa: DTZ012
    simulated = on_kafka("simulate", "--courses", 3, "--enrolments", 150, "--start", start).stdout
    on_kafka("ingest", on_kafka.write("campus.jsonl", simulated.splitlines()))
    worker = on_kafka.serve("worker")
    with closing(
        KafkaProducer(bootstrap_servers=broker.address, compression_type="gzip")
    ) as producer:
        for number in range(4):  # Unkeyed, so three of them are in the wrong partition.
            producer.send(
                topic(on_kafka, "events"), f"{click(number)}\nnot JSON".encode(), partition=number
            )
        producer.flush()
    eventually(lambda: count(on_kafka, "applied") == simulated.count("\n") + 4)
    eventually(
        lambda: [row["activity"] for row in on_kafka.rows("students", "--course", "BIO")] == ["4"]
    )
    assert [row["text"] for row in on_kafka.rows("rejected")] == ["not JSON"] * 4

    open_cases = {row["id"] for row in on_kafka.rows("alerts", "--open")}
    with closing(
        KafkaConsumer(
            topic(on_kafka, "alerts"),
            bootstrap_servers=broker.address,
            auto_offset_reset="earliest",
            consumer_timeout_ms=60_000,
        )
    ) as consumer:
        sent = [json.loads(next(consumer).value) for _ in open_cases]
    assert {alert["id"] for alert in sent} == open_cases != set()
    assert all(alert["reasons"] for alert in sent)
    assert (
        'earlybell_events_total{result="rejected",source="kafka"} 4'
        in httpx2.get(f"{worker.url}/metrics").text
    )


def test_workers_that_join_and_die_count_each_event_once(on_kafka, broker):
    first, sent = on_kafka.serve("worker"), 0
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:

        def send_some():
            nonlocal sent
            for sent in range(sent + 1, sent + 41):  # noqa: B020
                course = f"course-{sent % 8}"
                producer.send(
                    topic(on_kafka, "events"), click(sent, course).encode(), course.encode()
                )
            producer.flush()
            return True

        eventually(lambda: send_some() and count(on_kafka, "applied"))
        second = on_kafka.serve("worker")
        eventually(
            lambda: send_some() and 'result="applied"' in httpx2.get(f"{second.url}/metrics").text
        )
        send_some()
        first.kill()
        send_some()
    eventually(lambda: count(on_kafka, "applied") >= sent)
    eventually(lambda: sum(int(row["activity"]) for row in on_kafka.rows("students")) == sent)
    assert (count(on_kafka, "applied"), count(on_kafka, "duplicate")) == (sent, 0)


def test_a_worker_takes_back_a_lease_that_was_taken_from_it_with_no_rebalance(on_kafka):
    on_kafka.settings["kafka_partitions"] = 1
    on_kafka("ingest", on_kafka.write("one.jsonl", [click(1)]))
    worker = on_kafka.serve("worker")
    eventually(lambda: count(on_kafka, "applied") == 1)
    Checkpoints(Database(on_kafka.data)).take(0)
    on_kafka("ingest", on_kafka.write("one.jsonl", [click(2)]))
    eventually(lambda: count(on_kafka, "applied") == 2)
    assert (worker.poll(), count(on_kafka, "duplicate")) == (None, 0)


def test_events_lost_to_retention_stop_the_worker_and_are_named(on_kafka, broker):
    on_kafka.settings["kafka_partitions"] = 1
    for number in range(2):
        on_kafka("ingest", on_kafka.write("one.jsonl", [click(number)]))
    database = Database(on_kafka.data)
    with database.writing() as connection:
        connection.exec_driver_sql("INSERT INTO partitions VALUES (0, 1, 1)")
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.delete_records({TopicPartition(topic(on_kafka, "events"), 0): 3})
    worker = on_kafka.start("worker", "--port", 0)
    assert worker.wait() == 1
    assert "Kafka has deleted offsets 1 to 2 of partition 0" in worker.output.read_text()


@pytest.mark.parametrize(
    "listener, security",
    [
        (
            "SECURED",
            {
                "kafka_security_protocol": "SASL_SSL",
                "kafka_username": KAFKA_USER,
                "kafka_password": KAFKA_PASSWORD,
            },
        ),
        (
            "SECURED",
            {
                "kafka_security_protocol": "SASL_SSL",
                "kafka_sasl_mechanism": "SCRAM-SHA-512",
                "kafka_username": "scram-user",
                "kafka_password": KAFKA_PASSWORD,
            },
        ),
        ("MUTUAL", {"kafka_security_protocol": "SSL", "kafka_cert_file": "client.pem"}),
    ],
)
def test_tls_and_sasl_reach_both_the_producer_and_the_agents(on_kafka, broker, listener, security):
    if mechanism := security.get("kafka_sasl_mechanism"):
        user = UserScramCredentialUpsertion(security["kafka_username"], mechanism, KAFKA_PASSWORD)
        with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
            assert not any(admin.alter_user_scram_credentials([user]).values())
    security = security | {"kafka_ca_file": "ca.pem"}
    security |= {
        name: broker.folder / file for name, file in security.items() if name.endswith("_file")
    }
    on_kafka.settings |= security | {"kafka": f"127.0.0.1:{broker.listeners[listener][1]}"}
    on_kafka("ingest", on_kafka.write("one.jsonl", [click(1)]))
    on_kafka.serve("worker")
    eventually(lambda: count(on_kafka, "applied") == 1)


@pytest.mark.parametrize("loss", [KafkaLink.close, KafkaLink.cut])
def test_sigterm_with_the_broker_gone_and_an_event_unsent_ends_cleanly(on_kafka, broker, loss):
    with KafkaLink(broker.address) as link:
        on_kafka.settings |= {"kafka": link.address, "gateway_wait_seconds": 2}
        said = on_kafka("sources", "add", "platform").stdout.splitlines()
        (token,) = (line for line in said if " " not in line)
        server = on_kafka.serve()

        def post(number):
            headers = {"Authorization": f"Bearer {token}"}
            return httpx2.post(f"{server.url}/events", content=click(number), headers=headers)

        assert post(1).is_success
        eventually(lambda: count(on_kafka, "applied") == 1)
        loss(link)
        assert post(2).status_code == 503
        server.terminate()
        assert server.wait(60) == 0
    assert "Traceback" not in server.output.read_text()


def test_a_wrong_password_gets_a_message(broker):
    settings = Settings(
        kafka=f"127.0.0.1:{broker.listeners['SECURED'][1]}",
        kafka_security_protocol="SASL_SSL",
        kafka_ca_file=broker.folder / "ca.pem",
        kafka_username=KAFKA_USER,
        kafka_password="wrong",
    )
    with pytest.raises(EarlybellError, match="Check that it is running"):
        Topics(settings)
