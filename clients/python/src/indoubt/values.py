"""Converts Python values to JSON values and back. Here a JSON number is an `int` or a `Decimal`.

Both directions raise `ValueError` for a value that does not fit.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin
from uuid import UUID

UNIONS = (typing.Union, types.UnionType)
LISTS = (list, Sequence, set, frozenset)
MAPS = (dict, Mapping)


def to_json(value: object) -> Any:
    if isinstance(value, Enum):
        return to_json(value.value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | Decimal):
        return _to_decimal(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return {_to_key(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, set | frozenset):
        # A set's order differs between processes, and a repeat must look the same in each of them.
        return sorted([to_json(item) for item in value], key=repr)
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if hasattr(value, "model_dump"):
        return to_json(value.model_dump(by_alias=True))
    if hasattr(value, "to_dict"):
        return to_json(value.to_dict())
    raise ValueError(f"a value of type {type(value).__name__} has no JSON form")


def from_json(value: Any, annotation: Any) -> Any:
    kind = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if kind is Any or kind is object:
        return _from_untyped(value)
    if kind is Annotated:
        return from_json(value, arguments[0])
    if kind in UNIONS:
        return _from_union(value, arguments)
    if kind is Literal:
        return _from_choices(value, arguments)
    if is_enum(kind):
        return _from_choices(value, list(kind))
    if kind in LISTS and isinstance(value, list):
        items = [from_json(item, arguments[0] if arguments else Any) for item in value]
        return items if kind is Sequence else kind(items)
    if kind is tuple and isinstance(value, list):
        return _from_tuple(value, arguments)
    if kind in MAPS and isinstance(value, dict):
        return _from_map(value, arguments or (str, Any))
    if is_record(kind) and isinstance(value, dict):
        return _from_record(value, kind)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(_from_untyped(value))
    return _from_scalar(value, kind)


def is_enum(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Enum)


def is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or typing.is_typeddict(kind)


def record_fields(kind: Any) -> tuple[dict[str, Any], list[str]]:
    """The types of the fields of a dataclass or a TypedDict, and the names of those that are required."""
    hints = typing.get_type_hints(kind)
    if typing.is_typeddict(kind):
        return hints, sorted(kind.__required_keys__)
    fields = [field for field in dataclasses.fields(kind) if field.init]
    missing = dataclasses.MISSING
    required = [field.name for field in fields if field.default is missing and field.default_factory is missing]
    return {field.name: hints[field.name] for field in fields}, required


def _to_key(key: object) -> str:
    converted = to_json(key)
    if type(converted) is int or isinstance(converted, str):
        return str(converted)
    raise ValueError(f"a value of type {type(key).__name__} cannot be a key in JSON")


def _to_decimal(value: int | float | str | Decimal) -> Decimal:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError("expected a decimal number") from None
    if not number.is_finite():
        raise ValueError("expected a finite number")
    return number


def _from_untyped(value: Any) -> Any:
    """Gives a float where a float has the same digits, since most code expects one. 10.10 stays a Decimal."""
    if isinstance(value, Decimal):
        has_same_digits = Decimal(repr(float(value))).as_tuple() == value.as_tuple()
        return float(value) if has_same_digits else value
    if isinstance(value, list):
        return [_from_untyped(item) for item in value]
    if isinstance(value, dict):
        return {key: _from_untyped(item) for key, item in value.items()}
    return value


def _from_union(value: Any, members: tuple[Any, ...]) -> Any:
    # An exact match comes first, so that `Decimal | str` leaves the text "7" as text.
    if type(value) in members and not isinstance(value, list | dict):
        return value
    reasons = []
    for member in members:
        try:
            return from_json(value, member)
        except ValueError as error:
            reasons.append(str(error))
    raise ValueError(", or ".join(reasons))


def _from_choices(value: Any, choices: Sequence[Any]) -> Any:
    for choice in choices:
        if to_json(choice) == value:
            return choice
    raise ValueError(f"expected one of {to_json(choices)}")


def _from_tuple(items: list[Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    if not arguments or arguments[-1] is Ellipsis:
        return tuple(from_json(item, arguments[0] if arguments else Any) for item in items)
    if len(items) != len(arguments):
        raise ValueError(f"expected {len(arguments)} items")
    return tuple(from_json(item, annotation) for item, annotation in zip(items, arguments, strict=True))


def _from_map(members: dict[str, Any], arguments: tuple[Any, ...]) -> dict[Any, Any]:
    key_type, item_type = arguments
    converted = {}
    for text, item in members.items():
        key = int(text) if key_type is int else from_json(text, key_type)
        converted[key] = from_json(item, item_type)
    return converted


def _from_record(members: dict[str, Any], kind: Any) -> Any:
    hints, required = record_fields(kind)
    for name in required:
        if name not in members:
            raise ValueError(f"the field `{name}` is missing")
    for name in members:
        if name not in hints:
            raise ValueError(f"there is no field `{name}`")
    return kind(**{name: from_json(item, hints[name]) for name, item in members.items()})


def _from_scalar(value: Any, kind: Any) -> Any:
    is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
    if kind in (None, types.NoneType) and value is None:
        return None
    if kind in (str, bool) and isinstance(value, kind):
        return value
    if kind is int and is_number and isinstance(value, int):
        return value
    if kind is float and is_number and math.isfinite(Decimal(value)):
        return float(value)
    if kind is Decimal and (is_number or isinstance(value, str)):
        return _to_decimal(value)
    if kind in (datetime, date) and isinstance(value, str):
        return kind.fromisoformat(value)
    if kind is UUID and isinstance(value, str):
        return UUID(value)
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}")
