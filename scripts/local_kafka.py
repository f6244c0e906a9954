"""Runs Apache Kafka (KRaft, on loopback) from its Maven artifacts, for `make kafka` and tests."""

import argparse
import base64
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

POM = Path(__file__).with_name("kafka-pom.xml")
HOME = POM.parent.parent / ".kafka"
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
START_SECONDS = 120
# For a broker that lives minutes and works lightly: Java's optimiser would take half a core.
LIGHT_USE = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def missing_programs() -> list[str]:
    return [program for program in ("java", "mvn") if not shutil.which(program)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def fetch_jars(pom: Path = POM) -> Path:
    jars = HOME / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not jars.exists():
        HOME.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=HOME))
        command = ["mvn", "-q", "-B", "-f", str(pom), COPY_DEPENDENCIES]
        subprocess.run([*command, f"-DoutputDirectory={partial}"], check=True, stdout=sys.stderr)
        partial.rename(jars)
    return jars


class Broker:
    """`listeners` adds listeners, as {name: (security protocol, port)}; `extra`, properties.

    One of a cluster is given the ports of all its `controllers`, and its own place among them.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listeners: dict[str, tuple[str, int]] | None = None,
        extra: dict[str, str] | None = None,
        java_options: Sequence[str] = (),
        controllers: Sequence[int] = (),
        node: int = 1,
    ) -> None:
        self._folder, self._port, self._java_options = folder, port or free_port(), java_options
        self.address = f"127.0.0.1:{self._port}"
        clients = {"PLAINTEXT": ("PLAINTEXT", self._port), **(listeners or {})}
        controllers = controllers or [free_port()]
        every = clients | {"CONTROLLER": ("PLAINTEXT", controllers[node - 1])}
        self._cluster = base64.urlsafe_b64encode(controllers[0].to_bytes(16)).decode().rstrip("=")
        properties = {
            "process.roles": "broker,controller",
            "node.id": str(node),
            "controller.quorum.voters": ",".join(
                f"{number}@127.0.0.1:{port}" for number, port in enumerate(controllers, 1)
            ),
            "controller.listener.names": "CONTROLLER",
            "listeners": _addresses(every),
            "advertised.listeners": _addresses(clients),
            "listener.security.protocol.map": ",".join(
                f"{name}:{every[name][0]}" for name in every
            ),
            "log.dirs": (folder / "data").resolve().as_posix(),
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": str(len(controllers)),
            "offsets.topic.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "group.initial.rebalance.delay.ms": "0",
            **(extra or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._config = folder / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Also after a stop or a crash, with the data and the ports that it had."""
        java = [
            "java",
            "-Xmx1g",
            *self._java_options,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{fetch_jars()}/*",
        ]
        with (self._folder / "kafka.log").open("a") as log:
            if not (self._folder / "data" / "meta.properties").exists():
                formatting = ["format", f"--cluster-id={self._cluster}", "-c", str(self._config)]
                subprocess.run(
                    [*java, "kafka.tools.StorageTool", *formatting],
                    check=True,
                    stdout=log,
                    stderr=log,
                )
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", str(self._config)], stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), 1):
                return
            time.sleep(0.2)
        self.process.kill()
        raise RuntimeError(f"Kafka did not start. See {self._folder / 'kafka.log'}.")

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Cluster:
    """Three brokers, each also a controller, so that it outlives the loss of any one."""

    def __init__(self, folder: Path, java_options: Sequence[str] = ()) -> None:
        ports = [free_port() for _ in range(3)]
        self.brokers = {
            node: Broker(
                folder / str(node), java_options=java_options, controllers=ports, node=node
            )
            for node in (1, 2, 3)
        }
        self.address = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self) -> "Cluster":
        try:
            with ThreadPoolExecutor() as threads:  # None is ready until a second one is there.
                list(threads.map(Broker.start, self.brokers.values()))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers.values():
            if hasattr(broker, "process"):
                broker.kill()


def _addresses(listeners: dict[str, tuple[str, int]]) -> str:
    return ",".join(f"{name}://127.0.0.1:{port}" for name, (_, port) in listeners.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if missing := missing_programs():
        sys.exit(f"Kafka needs Java 17 or later and Maven. Not found: {', '.join(missing)}.")
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            sys.exit(f"Port {port} is in use. Try `make kafka PORT=...`.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(HOME / f"broker-{port}", port) as broker:
        print(
            f"Kafka is at {broker.address}, with its data in {HOME}. Ctrl-C stops it.", flush=True
        )
        broker.process.wait()


if __name__ == "__main__":
    main()
