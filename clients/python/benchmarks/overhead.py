"""Measures how long the wrapper adds to a write that needs no person.

It starts `indoubt serve` in a temporary home on SQLite, and times calls of a guarded function that does nothing.
It exits with 1 if a median is 10 ms or more.

Usage: python overhead.py PATH_TO_INDOUBT [--calls N]
"""

import argparse
import asyncio
import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import indoubt

LIMIT_MS = 10
WARM_UP_CALLS = 20
CONTRACT = """
[systems.app]
caller = true

[actions."app.note"]
system = "app"
tier = "reversible"
params = { text = "string" }

[actions."app.note_async"]
system = "app"
tier = "reversible"
params = { text = "string" }
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the indoubt program, built for release")
    parser.add_argument("--calls", type=int, default=500)
    options = parser.parse_args()
    with serving(options.program) as client:
        timings = {"sync": time_sync(client, options.calls), "async": asyncio.run(time_async(client, options.calls))}
    for name, times_ms in timings.items():
        percentiles = statistics.quantiles(times_ms, n=100)
        print(
            f"{name}: {len(times_ms)} calls, median {statistics.median(times_ms):.1f} ms, "
            f"p95 {percentiles[94]:.1f} ms, p99 {percentiles[98]:.1f} ms"
        )
    return int(any(statistics.median(times_ms) >= LIMIT_MS for times_ms in timings.values()))


def time_sync(client: indoubt.Client, calls: int) -> list[float]:
    @client.write("app.note")
    def note(text: str) -> dict[str, str]:
        return {"id": text}

    times_ms = []
    for number in range(WARM_UP_CALLS + calls):
        began = time.perf_counter()
        outcome = note.run(f"note {number}")
        times_ms.append((time.perf_counter() - began) * 1000)
        assert outcome.run.has_effect and not outcome.is_replayed
    return times_ms[WARM_UP_CALLS:]


async def time_async(client: indoubt.Client, calls: int) -> list[float]:
    @client.write("app.note_async")
    async def note(text: str) -> dict[str, str]:
        return {"id": text}

    times_ms = []
    for number in range(WARM_UP_CALLS + calls):
        began = time.perf_counter()
        outcome = await note.run(f"note {number}")
        times_ms.append((time.perf_counter() - began) * 1000)
        assert outcome.run.has_effect and not outcome.is_replayed
    return times_ms[WARM_UP_CALLS:]


@contextlib.contextmanager
def serving(program: str) -> Iterator[indoubt.Client]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "home"
        command = [program, "--home", str(home)]

        def run(*arguments: str) -> str:
            return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout

        run("init", "--operator", "alice")
        (home / "indoubt.toml").write_text(CONTRACT)
        run("contract", "apply")
        token = run("agents", "add", "bot", "--tenant", "acme", "--allow", "app.*")
        port = free_port()
        server = subprocess.Popen([*command, "serve", "--listen", f"127.0.0.1:{port}"], stderr=subprocess.DEVNULL)
        try:
            wait_until_listening(server, port)
            with indoubt.Client(f"http://127.0.0.1:{port}", token) as client:
                yield client
        finally:
            server.kill()
            server.wait()


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until_listening(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as attempt:
            if attempt.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    sys.exit("indoubt serve did not start")


if __name__ == "__main__":
    sys.exit(main())
