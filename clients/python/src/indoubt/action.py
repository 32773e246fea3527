"""What a client knows of one guarded function."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from .errors import InvalidArguments
from .parameters import Parameters

ExceptionTypes = type[Exception] | tuple[type[Exception], ...]
UNDO_SUFFIX = ":undo"


class Action:
    def __init__(
        self, name: str, function: Callable[..., Any], description: str | None, not_applied: ExceptionTypes
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator cannot be guarded, because it returns before it has done its work")
        self.name = name
        self.function = function
        self.description = description or inspect.getdoc(function) or ""
        self.not_applied = not_applied
        self.parameters = Parameters(function)
        self.probe: Callable[..., Any] | None = None
        self.undo: Callable[..., Any] | None = None
        # The loop of the latest async call. An async probe or undo may share connections that are bound to it.
        self.event_loop: asyncio.AbstractEventLoop | None = None

    def describe(self) -> dict[str, Any]:
        return {
            "description": self.description,
            "schema": self.parameters.schema,
            "probe": self.probe is not None,
            "undo": self.undo is not None,
        }

    def check_companion(self, companion: Callable[..., Any]) -> None:
        """Refuses a probe or an undo that could not be called, now and not in the middle of an incident."""
        for name, parameter in inspect.signature(companion).parameters.items():
            is_optional = parameter.default is not parameter.empty or parameter.kind is parameter.VAR_KEYWORD
            if not is_optional and name != "result" and name not in self.parameters.names:
                raise TypeError(f"`{name}` is neither `result` nor a parameter of {self.name}")

    def companion_arguments(self, companion: Callable[..., Any], params: dict[str, Any], result: Any) -> dict[str, Any]:
        """A probe or an undo gets those of the write's arguments that it names, and `result` if it names that."""
        wanted = inspect.signature(companion).parameters
        # `params` lacks a parameter that was None, or that was added after the write.
        arguments = self.parameters.default_arguments() | self.parameters.to_arguments(params)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values()):
            arguments = {name: value for name, value in arguments.items() if name in wanted}
        for name in arguments.keys() & params.keys():
            # A probe that looked for a new id would find nothing, although the write had taken effect.
            if self.parameters.has_generated_default(name, params[name]):
                raise InvalidArguments(f"The write generated a field of `{name}`, whose value is not known.")
        if "result" in wanted and "result" not in arguments:
            arguments["result"] = self.parameters.to_result(result)
        return arguments
