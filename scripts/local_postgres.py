"""Runs a throwaway PostgreSQL server on loopback, for `make postgres`, tests and benchmarks."""

import argparse
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg

START_SECONDS = 120
OWNER = "earlybell"  # Owns each database, and is no superuser.


def program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return str(max(installed, key=lambda path: float(path.parts[-3]), default=name))


class Postgres:
    """`settings` are the server's own, as in postgresql.conf.

    Its files go in a new temporary folder, within `parent` if that is given. As root, the server
    runs as the user `postgres`, who must be able to reach `parent`.
    """

    def __init__(
        self, parent: Path | None = None, port: int = 0, settings: dict[str, str] | None = None
    ) -> None:
        with socket.create_server(("127.0.0.1", port)) as probe:
            self.port: int = probe.getsockname()[1]
        self.password = secrets.token_hex(12)
        self._parent = parent
        self._settings = {
            "port": str(self.port),
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            **(settings or {}),
        }
        self._user: dict[str, Any] = {}
        if os.geteuid() == 0:  # The server refuses to run as root.
            user = pwd.getpwnam("postgres")
            self._user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def __enter__(self) -> "Postgres":
        self.folder = Path(tempfile.mkdtemp(prefix="earlybell-postgres-", dir=self._parent))
        self.log = self.folder / "postgres.log"
        (self.folder / "password").write_text(self.password)
        if self._user:
            for path in self.folder, self.folder / "password":
                os.chown(path, self._user["user"], self._user["group"])
        # English collation, as on most servers, so that a reliance on byte order shows.
        locale = "--locale=C", "--locale-provider=icu", "--icu-locale=en", "--encoding=UTF8"
        login = "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"
        if self._run("initdb", "--no-sync", *locale, *login).wait():
            raise RuntimeError(f"initdb failed. See {self.log}.")
        self.start()
        self.execute(f"CREATE ROLE {OWNER} LOGIN PASSWORD '{self.password}'")
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns once it takes connections."""
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        self.process = self._run("postgres", *options)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                self.execute("SELECT 1")
                return
            time.sleep(0.05)
        self.process.kill()
        raise RuntimeError(f"PostgreSQL did not start. See {self.log}.")

    def stop(self) -> None:
        """A clean stop, which cuts off the clients."""
        self._end(signal.SIGINT)

    def kill(self) -> None:
        """A crash: every process of the server exits at once, and the next start recovers."""
        self._end(signal.SIGQUIT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def new_database(self, like: str | None = None) -> str:
        """The URL of an empty database, or of a copy of one to which nobody is connected."""
        name, template = f"eb_{uuid.uuid4().hex}", (like or "/template1").rpartition("/")[2]
        self.execute(f"CREATE DATABASE {name} OWNER {OWNER} TEMPLATE {template}")
        return self._url(OWNER, name)

    def drop_database(self, url: str) -> None:
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement: str) -> None:
        """As the superuser."""
        with psycopg.connect(self._url("postgres", "postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _url(self, user: str, database: str) -> str:
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def _run(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log.open("a") as log:
            command = program(name), "-D", str(self.folder / "data"), *arguments
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._user)

    def _end(self, how: signal.Signals) -> None:
        self.process.send_signal(how)
        self.process.wait(START_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="By default, a free one.")
    port = parser.parse_args().port
    if not shutil.which(program("postgres")):
        sys.exit("PostgreSQL 15 or later is not installed. On Debian: apt-get install postgresql")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Postgres(port=port) as server:
        print(f"export EARLYBELL_DATABASE={server.new_database()}")
        print("# Ctrl-C stops the server and deletes its data.", flush=True)
        server.process.wait()


if __name__ == "__main__":
    main()
