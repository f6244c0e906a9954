import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from scripts.local_kafka import Broker
from tests.programs import SHARED, Earlybell, require_programs, secured_listeners

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("EARLYBELL_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and platform files that lies beside the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture
def earlybell(tmp_path):
    """The command, on a data folder of its own."""
    with Earlybell(tmp_path) as command:
        yield command


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require_programs("java", "mvn")
    folder = tmp_path_factory.mktemp("kafka")
    listeners, extra = secured_listeners(folder)
    with Broker(folder, listeners=listeners, extra=extra) as running:
        running.folder, running.listeners = folder, listeners
        yield running


@pytest.fixture
def on_kafka(earlybell, broker):
    """The command, set to use real Kafka with topics of its own."""
    earlybell.settings |= {
        "kafka": broker.address,
        "kafka_prefix": f"test-{uuid.uuid4().hex}",
        "kafka_partitions": 4,
    }
    return earlybell
