"""Installs and starts the contenders that are not this checkout's earlybell."""

import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.processes import BUILD, Process
from scripts.local_kafka import fetch_jars

FOLDER = Path(__file__).resolve().parent
PYTHON_PEERS = {"quix": "quix_streams.py", "faust": "stock_faust.py", "bare": "bare.py"}
PEERS = ("kafka_streams", *PYTHON_PEERS)


@cache
def peer_command(name: str) -> list[str | Path]:
    if name in PYTHON_PEERS:
        return [_peers_python(), FOLDER / PYTHON_PEERS[name]]
    source, classes = FOLDER / name, BUILD / name
    jars = fetch_jars(source / "pom.xml") / "*"
    subprocess.run(["javac", "-cp", jars, "-d", classes, source / "Window.java"], check=True)
    return ["java", "-cp", f"{classes}{os.pathsep}{jars}", "Window"]


@contextmanager
def checkout_process(folder: Path, *arguments: object) -> Iterator[Process]:
    """Runs checkout.py with that folder's packages in place of ours."""
    with Process(
        [sys.executable, FOLDER / "checkout.py", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:  # Killed at once, it would leave its workers running.
            process.stdin.close()
            process.wait()


def _peers_python() -> Path:
    requirements = FOLDER / "requirements.txt"
    folder = BUILD / f"peers-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        print(f"Installing the peers in {folder}.", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet", "--requirement", requirements]
        subprocess.run(install, check=True, stdout=sys.stderr)
        (folder / "ready").touch()
    return python
