"""Runs Keycloak (in memory, on loopback) from its Maven artifact, for the tests of sign-on."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from scripts.local_kafka import LIGHT_USE, free_port

VERSION = "26.5.6"
HOME = Path(__file__).parent.parent / ".keycloak"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
START_SECONDS = 240
_JAVA = " ".join([*LIGHT_USE, "-Xms256m", "-Xmx768m", "-Dfile.encoding=UTF-8"])


def fetch_keycloak() -> Path:
    """Returns its start script. It is downloaded and built once."""
    home = HOME / f"keycloak-{VERSION}"
    if not home.exists():
        HOME.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as partial:
            artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
            _run("mvn", "-q", "-B", COPY, artifact, f"-DoutputDirectory={partial}")
            with tarfile.open(next(Path(partial).glob("*.tar.gz"))) as archive:
                archive.extractall(partial)
            unpacked = Path(partial) / home.name
            _run(str(unpacked / "bin" / "kc.sh"), "build", "--db=dev-mem")
            unpacked.rename(home)
    return home / "bin" / "kc.sh"


@contextmanager
def keycloak(folder: Path, realm: dict[str, Any]) -> Iterator[str]:
    """Yields the realm's issuer."""
    script, port, log = fetch_keycloak(), free_port(), folder / "keycloak.log"
    (imports := script.parent.parent / "data" / "import").mkdir(parents=True, exist_ok=True)
    (imports / "realm.json").write_text(json.dumps(realm))
    options = "--optimized", "--cache=local", "--hostname-strict=false", "--import-realm"
    listening = "--http-enabled=true", "--http-host=127.0.0.1", f"--http-port={port}"
    with log.open("w") as output:
        process = subprocess.Popen(
            [script, "start", *options, *listening],
            env=os.environ | {"JAVA_OPTS": _JAVA},
            stdout=output,
            stderr=output,
            start_new_session=True,  # The script starts Java, which must end with it.
        )
    try:
        issuer = f"http://127.0.0.1:{port}/realms/{realm['realm']}"
        deadline = time.monotonic() + START_SECONDS
        while not _answers(issuer):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Keycloak did not start. See {log}.")
            time.sleep(0.5)
        yield issuer
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(address: str) -> bool:
    with suppress(OSError), urlopen(address, timeout=10):
        return True
    return False


def _run(*command: str) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"JAVA_OPTS": _JAVA})


if __name__ == "__main__":
    fetch_keycloak()
