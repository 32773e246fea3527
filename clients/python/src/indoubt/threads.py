"""Moves work between threads and event loops."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start_thread(work: Callable[[], T], *, daemon: bool) -> Future[T]:
    """Gives the work a thread of its own. In a pool, a few long waits would hold up every report."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # From now on, cancelling an awaiting task leaves the future alone.

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="indoubt", daemon=daemon).start()
    return future


async def on_thread(work: Callable[[], T], *, daemon: bool) -> T:
    """The work goes on if the awaiting task is cancelled. Unless it is a daemon, the process waits for it at exit."""
    return await asyncio.wrap_future(start_thread(work, daemon=daemon))


def block_on(awaitable: Awaitable[T], loop: asyncio.AbstractEventLoop | None) -> T:
    """Runs the awaitable on `loop` if that is running in another thread, and otherwise on a new loop."""

    async def wait() -> T:
        return await awaitable

    if loop is not None and loop.is_running():
        return asyncio.run_coroutine_threadsafe(wait(), loop).result()
    return asyncio.run(wait())
