"""JSON text that keeps a number's digits. The standard module would turn 10.10 into 10.1."""

import json
from decimal import Decimal
from typing import Any

# Beyond this, a number is written with its exponent, so that 1E+999999 does not become a million zeros.
_LARGEST_PLAIN_EXPONENT = 64


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def dumps(value: Any, *, ascii_only: bool = True) -> str:
    """Writes what `values.to_json` or `loads` returns."""
    if isinstance(value, Decimal):
        return digits(value)
    if isinstance(value, dict):
        members = [
            json.dumps(key, ensure_ascii=ascii_only) + ": " + dumps(item, ascii_only=ascii_only)
            for key, item in value.items()
        ]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join([dumps(item, ascii_only=ascii_only) for item in value]) + "]"
    return json.dumps(value, ensure_ascii=ascii_only, allow_nan=False)


def digits(number: Decimal) -> str:
    if abs(number.adjusted()) > _LARGEST_PLAIN_EXPONENT:
        return str(number)
    return format(number, "f")
