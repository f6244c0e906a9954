"""A real broker that behaves as managed ones do: with OAuth, ACLs, refusals and no topic ids."""

import asyncio
import json
import re
import socket
import time
import uuid
from base64 import b64decode, urlsafe_b64encode
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ACL, ConfigResource, ResourcePattern
from kafka.admin import ACLOperation as Operation
from kafka.admin import ACLPermissionType as Permission
from kafka.admin import ResourceType as Resource
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from earlybell.errors import EarlybellError
from earlybell.log.brokers import Brokers
from earlybell.log.topics import Topics
from earlybell.settings import Settings
from earlybell.streams.transport.app import kafka_app
from earlybell.streams.transport.kafka_jobs import explaining_kafka
from earlybell.streams.transport.service import _run_app
from tests.cli.test_kafka import click, count
from tests.programs import ROOT, eventually
from tests.streams.test_rebalancing import Assignments
from tests.web.school import listening

DOCUMENTED = re.findall(
    r"^\| (Topic|Group) \| `earlybell(\S*)` \| (\w+) \|",
    (ROOT / "docs/reference/kafka.md").read_text(),
    re.M,
)


@pytest.fixture(scope="module")
def admin(broker):
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as client:
        yield client


def unsigned_token(user, seconds):
    parts = {"alg": "none"}, {"sub": user, "exp": time.time() + seconds}
    encoded = (urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in parts)
    return ".".join([*encoded, ""])


class Tenant:
    """A user of the broker who may do only what is granted. Its name is also its prefix."""

    def __init__(self, broker, admin):
        self.name, self._admin, self._broker = f"t{uuid.uuid4().hex}", admin, broker
        self.events = f"{self.name}.events"
        self.signing_in = {
            "kafka": f"127.0.0.1:{broker.listeners['SECURED'][1]}",
            "kafka_prefix": self.name,
            "kafka_security_protocol": "SASL_SSL",
            "kafka_sasl_mechanism": "OAUTHBEARER",
            "kafka_ca_file": broker.folder / "ca.pem",
        }
        self.by_command = self.signing_in | {
            "kafka_oauth_command": f"echo {unsigned_token(self.name, 600)}"
        }

    def grant(self, rights):
        acls = [
            ACL(
                f"User:{self.name}",
                "*",
                Operation[re.sub(r"\B(?=[A-Z])", "_", operation).upper()],
                Permission.ALLOW,
                ResourcePattern(Resource[kind.upper()], self.name + ending),
            )
            for kind, ending, operation in rights
        ]
        assert not self._admin.create_acls(acls)["failed"]

    def be_given_topics(self, **configs):
        layout = {"num_partitions": 3, "replication_factor": 1, "configs": configs}
        names = self.events, f"{self.name}.alerts"
        self._admin.create_topics(dict.fromkeys(names, layout), wait_for_metadata=True)

    def open(self, **settings):
        return closing(Topics(Settings(**self.by_command | settings)))

    def open_freely(self, **settings):
        own = {"kafka": self._broker.address, "kafka_prefix": self.name, "kafka_partitions": 1}
        return closing(Topics(Settings(**own | settings)))

    def configs(self):
        found = self._admin.describe_configs([ConfigResource("TOPIC", self.events)], False, "all")
        return {
            name: each["value"]
            for name, each in found["topic"][self.events].items()
            if each["config_source"] == "DYNAMIC_TOPIC_CONFIG"
        }


@pytest.fixture
def tenant(broker, admin):
    return Tenant(broker, admin)


def test_a_worker_runs_on_the_documented_acls_and_outlives_its_tokens(earlybell, tenant):
    tenant.be_given_topics()
    tenant.grant(DOCUMENTED)
    expiries = []

    async def token(request):
        assert b64decode(request.headers["authorization"].split()[1]) == b"bell:secret"
        assert dict(await request.form()) == {"grant_type": "client_credentials", "scope": "kafka"}
        expiries.append(time.time() + 4)
        return JSONResponse({"access_token": unsigned_token(tenant.name, 4), "expires_in": 4})

    with listening(Starlette(routes=[Route("/", token, methods=["POST"])])) as url:
        earlybell.settings |= tenant.signing_in | {
            "kafka_oauth_token_url": url,
            "kafka_oauth_client_id": "bell",
            "kafka_oauth_client_secret": "secret",
            "kafka_oauth_scope": "kafka",
            "kafka_oauth_extensions": '{"logicalCluster": "abc"}',
            "kafka_compression": "gzip",
        }
        worker = earlybell.serve("worker")
        with tenant.open() as topics:
            topics.append("test", [("BIO", click(1).encode())])
            eventually(lambda: count(earlybell, "applied") == 1)
            time.sleep(max(0, expiries[-1] - time.time()))
            topics.append("test", [("BIO", click(2).encode())])
            eventually(lambda: count(earlybell, "applied") == 2)
            topics.announce([("id", b"{}")])
            assert topics.partitions == 3
        worker.terminate()
        assert worker.wait() == 0


@pytest.mark.parametrize(
    "lacking, needed",
    [
        (("Group", "", "Read"), r"Read on the group t\w+"),
        (("Topic", ".events", "Read"), r"Read and Write on the topic t\w+.events"),
    ],
)
def test_a_worker_that_may_not_read_stops_and_names_the_acl(tenant, lacking, needed):
    tenant.be_given_topics()
    tenant.grant(set(DOCUMENTED) - {lacking})

    async def read(topics):
        app = kafka_app(Assignments(), topics, Settings(**tenant.by_command))
        try:
            await asyncio.wait_for(explaining_kafka(_run_app(app), topics), 60)
        finally:
            await app.stop()

    with tenant.open() as topics, pytest.raises(EarlybellError, match=needed):
        asyncio.run(read(topics))


@pytest.mark.parametrize("ending", [".events", ".alerts"])
def test_a_user_who_may_not_write_is_told_the_acl(tenant, ending):
    tenant.be_given_topics()
    tenant.grant(set(DOCUMENTED) - {("Topic", ending, "Write")})
    with pytest.raises(EarlybellError, match=r"Its user needs .*Write"), tenant.open() as topics:
        topics.append("test", [("BIO", b"{}")])
        topics.announce([("id", b"{}")])


def test_a_gateways_user_needs_less(tenant):
    tenant.be_given_topics()
    tenant.grant([("Topic", ".events", "Write"), ("Topic", ".alerts", "Describe")])
    with tenant.open() as topics:
        topics.append("test", [("BIO", b"{}")])
        with pytest.raises(EarlybellError, match=f"Write on {tenant.name}.alerts"):
            topics.announce([("id", b"{}")])


def test_missing_topics_are_made_only_by_a_user_who_may(tenant):
    tenant.grant(DOCUMENTED)
    with pytest.raises(EarlybellError, match=r"events does not exist.*has Create"):
        tenant.open()
    tenant.grant([("Topic", ".events", "Create"), ("Topic", ".alerts", "Create")])
    with tenant.open(kafka_partitions=2) as topics:
        assert topics.partitions == 2
    assert tenant.configs()["retention.ms"] == "1209600000"


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_events_topic_is_refused(tenant, policy):
    tenant.be_given_topics(**{"cleanup.policy": policy})
    tenant.grant([*DOCUMENTED, ("Topic", ".events", "DescribeConfigs")])
    with pytest.raises(EarlybellError, match="is compacted"):
        tenant.open()


def test_a_topic_is_made_without_the_one_setting_that_the_broker_refuses(tenant, caplog):
    with tenant.open_freely(kafka_retention_days=10**12):  # Its milliseconds overflow a long.
        assert tenant.configs() == {
            "min.insync.replicas": "1",
            "cleanup.policy": "delete",
            "message.timestamp.type": "LogAppendTime",
        }
    assert f"Kafka refused retention.ms for {tenant.events}" in caplog.text


def test_refused_replication_is_left_to_the_broker_unless_it_was_asked_for(tenant, monkeypatch):
    with pytest.raises(EarlybellError, match=r"3 replicas .InvalidReplicationFactor"):
        tenant.open_freely(kafka_replication=3)
    monkeypatch.setattr(KafkaAdminClient, "describe_cluster", lambda _: {"brokers": [1, 2, 3]})
    with tenant.open_freely() as topics:
        topics.append("test", [("BIO", b"{}")])
    assert set(tenant.configs()) == {"retention.ms", "cleanup.policy", "message.timestamp.type"}


def test_a_broker_that_is_slow_to_hear_of_a_new_topic_is_waited_for(tenant, monkeypatch):
    describe, unheard = KafkaAdminClient.describe_topics, iter(["unheard-of"] * 3)
    monkeypatch.setattr(
        KafkaAdminClient,
        "describe_topics",
        lambda own, asked: describe(own, [next(unheard, *asked)]),
    )
    with tenant.open_freely(kafka_partitions=2) as topics:
        assert topics.partitions == 2


def speak_as_to(version, monkeypatch):
    """The broker then answers in that release's protocol."""
    usual = Brokers._options
    monkeypatch.setattr(Brokers, "_options", lambda self: usual(self) | {"api_version": version})


def test_a_broker_with_no_topic_ids_is_used_and_watched(tenant, admin, monkeypatch):
    speak_as_to((2, 6), monkeypatch)
    with tenant.open_freely() as topics:
        topics.append("test", [("BIO", b"{}")])
        topics.verify()
        assert topics.identity == f"topic {tenant.events} None"
        admin.create_partitions({tenant.events: 2})
        with pytest.raises(EarlybellError, match="from 1 partitions to 2"):
            eventually(topics.verify)


def test_a_broker_without_zstd_is_met_with_the_setting_to_change(tenant, monkeypatch):
    speak_as_to((2, 0), monkeypatch)
    with pytest.raises(EarlybellError, match="Set kafka_compression to gzip or none"):
        tenant.open_freely()


@pytest.mark.parametrize("compression, code", [("none", 0), ("gzip", 1), ("zstd", 4)])
def test_messages_are_compressed_as_set(tenant, broker, compression, code):
    with tenant.open_freely(kafka_compression=compression) as topics:
        topics.append("test", [("BIO", lines := b"{}\n" * 1000)])
    (segment,) = (broker.folder / "data" / f"{tenant.events}-0").glob("*.log")
    assert segment.read_bytes()[22] & 7 == code  # In the first record batch's attributes.
    with closing(KafkaConsumer(bootstrap_servers=broker.address)) as consumer:
        consumer.assign([partition := TopicPartition(tenant.events, 0)])
        consumer.seek(partition, 0)
        assert next(consumer).value == lines


def test_a_silent_broker_among_those_named_does_not_stop_a_start(tenant, broker, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        monkeypatch.setattr("random.choice", lambda named: max(named, key=lambda b: b.port == port))
        both = f"{broker.address},127.0.0.1:{port}"
        brokers = Brokers(Settings(kafka=both, kafka_timeout_seconds=3))
        with closing(brokers.connect(KafkaAdminClient)) as client:
            assert len(client.describe_cluster()["brokers"]) == 1
