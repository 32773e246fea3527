"""Servers on loopback, and waiting for conditions. The limit is only there to end a test that has failed."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

PATIENCE_SECONDS = 120
Value = TypeVar("Value")


def until(condition: Callable[[], Value | None], what: Callable[[], str]) -> Value:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what()}"
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(settings: dict[str, str]) -> dict[str, str]:
    """Without anything that could point a process at other servers than the test's own."""
    return {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ} | settings


def run(command: Sequence[str | Path], settings: dict[str, str], limit: int = PATIENCE_SECONDS) -> str:
    done = subprocess.run(
        command, env=environment(settings), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=limit
    )
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


@contextmanager
def serving(command: Sequence[str | Path], port: int, folder: Path, settings: dict[str, str]) -> Iterator[None]:
    log = folder / "server.log"
    with log.open("a") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment(settings), stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def is_listening() -> bool:
        assert process.poll() is None, f"{command} has exited: {log.read_text()}"
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    try:
        until(is_listening, lambda: f"{command} to listen: {log.read_text()}")
        yield
    finally:
        process.kill()
        process.wait()
