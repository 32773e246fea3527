"""A function's signature, as the bridge between its arguments and a step's `params`."""

import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

from . import values
from .errors import InvalidArguments
from .schema import object_schema

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function)
        self._hints: dict[str, Any] = {}
        self._required: list[str] = []
        for name, parameter in self._signature.parameters.items():
            if parameter.kind not in _BY_NAME:
                raise TypeError(f"every parameter of a guarded function needs a name of its own, unlike `{parameter}`")
            self._hints[name] = _resolve(parameter.annotation, function)
            if parameter.default is parameter.empty:
                self._required.append(name)
        try:
            self._result_hint = _resolve(self._signature.return_annotation, function)
        except NameError:
            self._result_hint = Any  # A vendor's type is often imported for the type checker alone.
        self.names = list(self._hints)
        self.schema = object_schema(self._hints, self._required, decimals_as_text=False)

    def schema_for_model(self) -> dict[str, Any]:
        """Asks for a decimal as text, because frameworks read a model's numbers as floats and lose digits."""
        return object_schema(self._hints, self._required, decimals_as_text=True)

    def to_params(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The `params` of a call. They include the defaults, so that a person sees all that the function gets."""
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise InvalidArguments(f"The arguments are not valid: {error}.") from None
        bound.apply_defaults()
        params = {}
        for name, value in bound.arguments.items():
            if value is None and self._signature.parameters[name].default is None:
                continue
            try:
                # The round trip checks the type, and gives "1.50" and Decimal("1.50") the same form.
                checked = values.from_json(values.to_json(value), self._hints[name])
                params[name] = values.to_json(checked)
            except ValueError as error:
                raise InvalidArguments(f"The argument `{name}` is not valid: {error}.") from None
        return params

    def to_arguments(self, params: Mapping[str, Any]) -> dict[str, Any]:
        for name in self._required:
            if name not in params:
                raise InvalidArguments(f"The argument `{name}` is missing.")
        arguments = {}
        for name, value in params.items():
            if name not in self._hints:
                raise InvalidArguments(f"The function has no parameter `{name}`.")
            try:
                arguments[name] = values.from_json(value, self._hints[name])
            except ValueError as error:
                raise InvalidArguments(f"The argument `{name}` is not valid: {error}.") from None
        return arguments

    def to_result(self, stored: Any) -> Any:
        """A stored result in the function's return type, or as plain JSON if it does not fit that type."""
        try:
            return values.from_json(stored, self._result_hint)
        except (ValueError, TypeError, NameError):
            # It may be masked, missing, or a probe's record. The write has taken effect all the same.
            return values.from_json(stored, Any)


def _resolve(annotation: Any, function: Callable[..., Any]) -> Any:
    """Evaluates one annotation, which may be text. `get_type_hints` on the function would need them all to resolve."""
    if annotation is inspect.Parameter.empty:
        return Any

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(holder, namespace, include_extras=True)["value"]
