"""What `@client.write` returns in place of the function."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Generic, ParamSpec, Self, TypeVar

from .action import Action
from .api import Api
from .call import Call, Options
from .execution import execute, execute_async
from .outcome import Outcome
from .tasks import TaskServer

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class BaseWrite:
    """What sync and async writes share."""

    __name__: str

    def __init__(self, api: Api, tasks: TaskServer, action: Action, options: Options) -> None:
        functools.update_wrapper(self, action.function, updated=())  # type: ignore[arg-type]
        self.action = action
        self._api = api
        self._tasks = tasks
        self._options = options

    def options(
        self,
        *,
        wait: float | None = None,
        call_id: str | None = None,
        on_behalf_of: str | None = None,
        goal: str | None = None,
        repeat: bool | None = None,
    ) -> Self:
        """Returns a copy whose calls use these options.

        Args:
            wait: How many seconds to wait for a person, or `math.inf`.
            call_id: A stable id of the call. The same id always gets the same run.
            on_behalf_of: The user for whom the agent acts.
            goal: What the write is for, in words that an operator will read.
            repeat: Asks on purpose for a write that was made before. A person confirms it.
        """
        given: dict[str, Any] = {
            "wait": wait,
            "call_id": call_id,
            "on_behalf_of": on_behalf_of,
            "goal": goal,
            "repeat": repeat,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        changed = copy.copy(self)
        changed._options = dataclasses.replace(self._options, **changes)
        return changed

    def probe(self, function: F) -> F:
        """Registers the function that looks for a write in doubt. It returns the record, several, or None."""
        self.action.check_companion(function)
        self.action.probe = function
        self._tasks.refresh()
        return function

    def undo(self, function: F) -> F:
        """Registers the function that takes the write back when an operator asks for that."""
        self.action.check_companion(function)
        self.action.undo = function
        self._tasks.refresh()
        return function

    def prepare_call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        """For adapters. The arguments may also be in their JSON form, as a model gives them."""
        params = self.action.parameters.to_params(args, kwargs)
        self._tasks.start_if_needed()
        earlier_forms = self.action.parameters.earlier_forms(args, kwargs, params)
        return Call(self._api, self.action, self._options, params, earlier_forms)


class Write(BaseWrite, Generic[P, R]):
    """A guarded function."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.run(*args, **kwargs).result

    def run(self, /, *args: P.args, **kwargs: P.kwargs) -> Outcome[R]:
        """Like a plain call, but also tells whether the result was replayed, and whether the call was edited."""
        return execute(self.prepare_call(args, kwargs))


class AsyncWrite(BaseWrite, Generic[P, R]):
    """A guarded `async def`."""

    async def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return (await self.run(*args, **kwargs)).result

    async def run(self, /, *args: P.args, **kwargs: P.kwargs) -> Outcome[R]:
        """Like a plain call, but also tells whether the result was replayed, and whether the call was edited."""
        return await execute_async(self.prepare_call(args, kwargs))
