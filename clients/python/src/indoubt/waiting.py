"""Waits until one of several held writes can go on."""

import threading
import time
from collections.abc import Sequence

from .api import LONG_POLL_SECONDS, Api
from .errors import Unreachable
from .run import Run
from .threads import on_thread

# One request can wait on only one run, so several runs take short turns.
_TURN_SECONDS = 1.0


def wait_for_any(api: Api, run_ids: Sequence[str], timeout_seconds: float, abandoned: threading.Event) -> Run | None:
    """To wait for all of them could hang, since a write may be queued behind another that nobody has made yet."""
    if not run_ids:
        raise ValueError("there is no run to wait for")
    deadline = time.monotonic() + timeout_seconds
    turn_seconds = LONG_POLL_SECONDS if len(run_ids) == 1 else _TURN_SECONDS / len(run_ids)
    while not abandoned.is_set():
        try:
            for run_id in run_ids:
                run = api.read_run(run_id, max(0, min(turn_seconds, deadline - time.monotonic())))
                if run.is_ready:
                    return run
        except Unreachable:
            if time.monotonic() >= deadline or api.closed.is_set():
                raise
        if time.monotonic() >= deadline:
            break
    return None


async def wait_for_any_async(api: Api, run_ids: Sequence[str], timeout_seconds: float) -> Run | None:
    abandoned = threading.Event()
    try:
        return await on_thread(lambda: wait_for_any(api, run_ids, timeout_seconds, abandoned), daemon=True)
    finally:
        abandoned.set()
