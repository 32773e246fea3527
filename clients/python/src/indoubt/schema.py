"""Makes a JSON Schema from type annotations. It covers the types that `values` can convert."""

import types
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin
from uuid import UUID

from . import values

_SCALARS: dict[Any, dict[str, Any]] = {
    Any: {},
    object: {},
    None: {"type": "null"},
    types.NoneType: {"type": "null"},
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Decimal: {"type": "number"},
    datetime: {"type": "string", "format": "date-time"},
    date: {"type": "string", "format": "date"},
    UUID: {"type": "string", "format": "uuid"},
}
_DECIMAL_AS_TEXT = {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"}


def object_schema(hints: dict[str, Any], required: list[str], *, decimals_as_text: bool) -> dict[str, Any]:
    """Raises `TypeError` for a type that has no JSON form."""
    builder = _Builder(decimals_as_text)
    schema = builder.of_fields(hints, required)
    if builder.definitions:
        schema["$defs"] = builder.definitions
    return schema


class _Builder:
    def __init__(self, decimals_as_text: bool) -> None:
        self.decimals_as_text = decimals_as_text
        self.definitions: dict[str, Any] = {}
        self.open_records: list[Any] = []

    def of_fields(self, hints: dict[str, Any], required: list[str]) -> dict[str, Any]:
        properties = {name: self.of_type(annotation) for name, annotation in hints.items()}
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def of_type(self, annotation: Any) -> dict[str, Any]:
        kind = get_origin(annotation) or annotation
        arguments = get_args(annotation)
        if kind is Decimal and self.decimals_as_text:
            return dict(_DECIMAL_AS_TEXT)
        if kind in _SCALARS:
            return dict(_SCALARS[kind])
        if kind is Annotated:
            return self.of_annotated(arguments[0], arguments[1:])
        if kind in values.UNIONS:
            return {"anyOf": [self.of_type(member) for member in arguments]}
        if kind is Literal:
            return _of_choices(list(arguments))
        if values.is_enum(kind):
            return _of_choices(list(kind))
        if kind is tuple and arguments and arguments[-1] is not Ellipsis:
            items = [self.of_type(item) for item in arguments]
            return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
        if kind is tuple or kind in values.LISTS:
            return {"type": "array", "items": self.of_type(arguments[0] if arguments else Any)}
        if kind in values.MAPS:
            return {"type": "object", "additionalProperties": self.of_type(arguments[1] if arguments else Any)}
        if values.is_record(kind):
            return self.of_record(kind)
        if hasattr(kind, "model_json_schema"):
            return self.of_pydantic_model(kind)
        raise TypeError(f"{annotation!r} has no JSON form, so a person could not be shown it")

    def of_annotated(self, annotation: Any, notes: tuple[Any, ...]) -> dict[str, Any]:
        schema = self.of_type(annotation)
        for note in notes:
            if isinstance(note, str):
                schema["description"] = note
        return schema

    def of_record(self, kind: Any) -> dict[str, Any]:
        if kind in self.open_records:
            return {"type": "object"}  # It contains itself.
        self.open_records.append(kind)
        schema = self.of_fields(*values.record_fields(kind))
        self.open_records.pop()
        return schema

    def of_pydantic_model(self, kind: Any) -> dict[str, Any]:
        schema: dict[str, Any] = kind.model_json_schema()
        # Its references point at the root of the document.
        self.definitions.update(schema.pop("$defs", {}))
        return schema


def _of_choices(choices: list[Any]) -> dict[str, Any]:
    allowed = values.to_json(choices)
    if all(isinstance(choice, str) for choice in allowed):
        return {"type": "string", "enum": allowed}
    return {"enum": allowed}
