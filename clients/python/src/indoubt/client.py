"""The entry point of the package."""

import inspect
import math
import os
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, ParamSpec, Protocol, Self, TypeVar, cast, overload

from .action import Action, ExceptionTypes
from .api import Api
from .call import Options
from .run import Run
from .tasks import TaskServer
from .transport import Transport
from .waiting import wait_for_any, wait_for_any_async
from .write import AsyncWrite, BaseWrite, Write

P = ParamSpec("P")
R = TypeVar("R")

_DEFAULT_URL = "http://127.0.0.1:7878"


class WriteDecorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> AsyncWrite[P, R]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, function: Callable[P, R], /) -> Write[P, R]: ...


class Client:
    """One agent's connection to `indoubt serve`. Threads and event loops may share it.

    Args:
        url: The server. The default is `INDOUBT_URL`, or else `http://127.0.0.1:7878`.
        token: The agent's token. The default is `INDOUBT_TOKEN`.
        ca_file: The only authorities to trust for the server's certificate. The default is `INDOUBT_CA_FILE`.
        timeout: How many seconds the server may take over one request.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> None:
        url = url or os.environ.get("INDOUBT_URL") or _DEFAULT_URL
        token = (token or os.environ.get("INDOUBT_TOKEN") or "").strip()
        if not token:
            raise ValueError("there is no token: set INDOUBT_TOKEN to what `indoubt agents add` printed")
        self._transport = Transport(url, token, ca_file or os.environ.get("INDOUBT_CA_FILE") or None, timeout)
        self._api = Api(self._transport)
        self._actions: dict[str, Action] = {}
        self._tasks = TaskServer(self._api, self._actions)

    def write(
        self, action: str, *, wait: float = 0, not_applied: ExceptionTypes = (), description: str | None = None
    ) -> WriteDecorator:
        """Guards a function, so that it runs only with a permit from indoubt.

        Args:
            action: Its name in indoubt, as `SYSTEM.NAME`.
            wait: How many seconds a call waits for a person before it raises `Pending`, or `math.inf`.
            not_applied: Exceptions that prove that the write had no effect. Any other leaves it in doubt.
            description: What people and models are told of the function. The default is its docstring.
        """
        if not isinstance(action, str) or "." not in action:
            raise ValueError('a write needs a name such as "queue.send": use @client.write("SYSTEM.NAME")')
        _check_exception_types(not_applied)

        def decorate(function: Callable[..., Any]) -> BaseWrite:
            if action in self._actions:
                raise ValueError(f"this client already has a function for {action}")
            self._actions[action] = Action(action, function, description, not_applied)
            self._tasks.refresh()
            kind = AsyncWrite if inspect.iscoroutinefunction(function) else Write
            return kind(self._api, self._tasks, self._actions[action], Options(wait=wait))

        return cast(WriteDecorator, decorate)

    def wait_for_any(self, run_ids: Sequence[str], timeout: float = math.inf) -> Run | None:
        """Returns one of these runs as soon as it has ended or may begin, or None after `timeout` seconds."""
        self._tasks.start_if_needed()
        return wait_for_any(self._api, run_ids, timeout, threading.Event())

    async def wait_for_any_async(self, run_ids: Sequence[str], timeout: float = math.inf) -> Run | None:
        self._tasks.start_if_needed()
        return await wait_for_any_async(self._api, run_ids, timeout)

    def serve(self, *, background: bool = False) -> None:
        """Serves probes and undos until the client is closed. With `background`, it returns at once."""
        self._tasks.start()
        if not background:
            self._transport.closed.wait()

    def close(self) -> None:
        """Stops serving, and closes the connections. A write that is not reported yet goes in doubt."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check_exception_types(types: ExceptionTypes) -> None:
    """A mistake here would otherwise show only when a write fails."""
    for kind in types if isinstance(types, tuple) else (types,):
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            raise TypeError("not_applied takes an exception class, or a tuple of them")
