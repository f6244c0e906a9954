"""Runs earlybell, and the programs around it, as a user would."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from scripts.local_kafka import free_port
from tests.launcher import Forked

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
KAFKA_USER, KAFKA_PASSWORD = "earlybell", "only-for-tests"


def require_programs(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"needs {', '.join(missing)}"
        )


def eventually(check, seconds=120):
    """The first true result of a check. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return result


def setting_for(place):
    """The setting that names a store."""
    return {"data": place} if isinstance(place, Path) else {"database": place.get_secret_value()}


class Earlybell:
    """`cold` starts a new interpreter for each command, which takes a second or two longer."""

    def __init__(self, folder, cold=False):
        folder.mkdir(exist_ok=True)
        self._launch = subprocess.Popen if cold else Forked
        self.folder, self.data = folder, folder / "data"
        self.settings = {"data": self.data}
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def __call__(self, *arguments, status=0):
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            process = self._launch(**self._how(arguments), stdout=stdout, stderr=stderr)
            try:
                process.wait()
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            done = subprocess.CompletedProcess(
                process.args, process.returncode, stdout.read(), stderr.read()
            )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self(*arguments, "--format", "csv").stdout)))

    def write(self, name, events):
        """A JSON Lines file of dicts, or of lines as they are."""
        lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
        (path := self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return path

    def start(self, *arguments):
        """A running process. `process.output` is the file that takes what it prints."""
        output = self.folder / f"output-{len(self._started)}.log"
        with output.open("w") as file:
            process = self._launch(**self._how(arguments), stdout=file, stderr=file)
        process.output = output
        self._started.append(process)
        return process

    def serve(self, command="serve", *arguments):
        """A process that answers at `process.url`."""
        port = free_port()
        process = self.start(command, *arguments, "--port", port)
        process.url = f"http://127.0.0.1:{port}"

        def answers():
            assert process.poll() is None, process.output.read_text()
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{process.url}/health").is_success

        eventually(answers)
        return process

    def _how(self, arguments):
        variables = {
            f"EARLYBELL_{name.upper()}": str(value) for name, value in self.settings.items()
        }
        return {
            "args": [sys.executable, "-m", "earlybell", *map(str, arguments)],
            "cwd": self.folder,
            "env": os.environ | variables | {"PYTHONPATH": str(ROOT)},
        }


def secured_listeners(folder):
    """A SASL over TLS listener and a mutual TLS one, with certificates made for the occasion.

    OAUTHBEARER takes unsigned tokens for any user. Only those users are held to ACLs.
    """
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, host in ("broker", "127.0.0.1"), ("client", "client.example"):
        issued = authority.issue_cert(host, key_type=trustme.KeyType.RSA)
        key = serialization.load_pem_private_key(
            issued.private_key_pem.bytes(), None
        ).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        (folder / f"{name}.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    user = f'user_{KAFKA_USER}="{KAFKA_PASSWORD}"'
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {"SECURED": ("SASL_SSL", free_port()), "MUTUAL": ("SSL", free_port())}, {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "broker.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.pem"),
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "ssl.principal.mapping.rules": f"RULE:^.*$/{KAFKA_USER}/",
        "super.users": f"User:ANONYMOUS;User:{KAFKA_USER};User:scram-user",
        "listener.name.secured.oauthbearer.connections.max.reauth.ms": "3600000",
        "listener.name.secured.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.secured.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "listener.name.secured.plain.sasl.jaas.config": f"{login} required {user};",
    }
