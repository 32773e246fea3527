"""A function's signature, as the bridge between its arguments and a step's `params`."""

import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import defaults, values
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
        """The `params` of a call. They include the defaults, so that a person and the contract's rules see them.

        A default that differs each time is left out, since no call would ever be the same as an earlier one.
        """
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
                given = values.to_json(value)
                full = self._round_trip(name, given)
                generated = self._generated(name, given, full)
                params[name] = defaults.without(full, generated) if generated else full
            except ValueError as error:
                raise InvalidArguments(f"The argument `{name}` is not valid: {error}.") from None
        return params

    def earlier_forms(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], params: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """The `params` that this call may have had before a deployment added defaults. Lazy, as few calls need it."""
        yield from defaults.earlier_forms(values.to_json(self._signature.bind(*args, **kwargs).arguments), params)

    def has_generated_default(self, name: str, given: Any) -> bool:
        return bool(self._generated(name, given, self._round_trip(name, given)))

    def default_arguments(self) -> dict[str, Any]:
        parameters = self._signature.parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    def _round_trip(self, name: str, given: Any) -> Any:
        """Checks the type, fills in the defaults of fields, and gives "1.50" and Decimal("1.50") the same form."""
        return values.to_json(values.from_json(given, self._hints[name]))

    def _generated(self, name: str, given: Any, full: Any) -> list[defaults.Path]:
        return [] if full == given else defaults.generated(given, full, self._round_trip(name, given))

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
