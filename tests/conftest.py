import gc
import os
import sys
import uuid

import pytest
from hypothesis import HealthCheck, settings
from pydantic import SecretStr

from earlybell.store.engine.database import Database
from scripts.local_kafka import Broker
from scripts.local_postgres import Postgres, program
from tests.compiled_sql import share_compiled_sql
from tests.programs import SHARED, Earlybell, require_programs, secured_listeners

os.environ.setdefault("OMP_NUM_THREADS", "1")
# Without cached bytecode, each process that a test starts would compile earlybell again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(10_000, 100, 100)  # As a worker has it. A full pass visits every library.
share_compiled_sql()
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


@pytest.fixture(scope="session")
def postgres():
    """One server for many tests. A test that stops or crashes a server starts its own."""
    require_programs(program("postgres"))
    with Postgres(settings={"fsync": "off", "full_page_writes": "off"}) as server:
        yield server


@pytest.fixture
def database_url(postgres):
    yield (url := postgres.new_database())
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def blank_store(postgres):
    """A database with the store's tables. Copying it is quicker than making them."""
    Database(SecretStr(url := postgres.new_database())).close()
    return url


@pytest.fixture
def store_url(postgres, blank_store):
    yield (url := postgres.new_database(like=blank_store))
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def store_kind(request):
    return request.param


@pytest.fixture
def place(store_kind, request, tmp_path):
    """Where to make a store, of each kind in turn."""
    if store_kind == "sqlite":
        return tmp_path / "data"
    return SecretStr(request.getfixturevalue("store_url"))


@pytest.fixture
def on_cluster(on_kafka, database_url):
    """The command, set to use real Kafka and a PostgreSQL database of its own."""
    on_kafka.settings["database"] = database_url
    return on_kafka
