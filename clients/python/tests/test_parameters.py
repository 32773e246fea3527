"""Signatures, schemas and conversions. These need no server."""

import dataclasses
import enum
import pickle
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from uuid import UUID

import pydantic
import pytest

import indoubt
from indoubt import json_text
from indoubt.parameters import Parameters


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclasses.dataclass
class Line:
    price: Decimal
    count: int = 1


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


class Fee(pydantic.BaseModel):
    amount: Decimal


class Invoice(pydantic.BaseModel):
    fees: list[Fee]


def parameters_of(annotation):
    def function(value): ...

    function.__annotations__ = {"value": annotation, "return": annotation}
    return Parameters(function)


@pytest.mark.parametrize(
    ("annotation", "value", "text"),
    [
        (Decimal, Decimal("10.10"), "10.10"),
        (Decimal, Decimal("12345678901234567890.123456789012345670"), "12345678901234567890.123456789012345670"),
        (int, 2**70, str(2**70)),
        (float, 0.1, "0.1"),
        (str | Decimal, "7", '"7"'),
        (int | None, None, "null"),
        (datetime, datetime(2030, 1, 2, 3, 4, tzinfo=UTC), '"2030-01-02T03:04:00+00:00"'),
        (date, date(2030, 1, 2), '"2030-01-02"'),
        (UUID, UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        (Speed, Speed.FAST, '"fast"'),
        (Literal["a", "b"], "b", '"b"'),
        (set[int], {2, 1}, "[1, 2]"),
        (tuple[str, Decimal], ("a", Decimal("1.0")), '["a", 1.0]'),
        (dict[int, bool], {1: True}, '{"1": true}'),
        (list[Line], [Line(Decimal("2.50"))], '[{"price": 2.50, "count": 1}]'),
        ("list[Line]", [Line(Decimal("2.50"))], '[{"price": 2.50, "count": 1}]'),
        (Address, {"city": "Accra"}, '{"city": "Accra"}'),
        (Invoice, Invoice(fees=[Fee(amount=Decimal("0.30"))]), '{"fees": [{"amount": 0.30}]}'),
        (Any, {"a": [0.5, Decimal("0.50")]}, '{"a": [0.5, 0.50]}'),
    ],
)
def test_a_value_comes_back_with_its_type_and_digits(annotation, value, text):
    parameters = parameters_of(annotation)
    sent = json_text.dumps(parameters.to_params((value,), {}))
    assert sent == '{"value": ' + text + "}"
    assert repr(parameters.to_arguments(json_text.loads(sent))["value"]) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, True),
        (int, 1.5),
        (str, 7),
        (Decimal, "lots"),
        (Decimal, Decimal("NaN")),
        (float, float("inf")),
        (Speed, "warp"),
        (tuple[int, int], [1]),
        (Line, {"count": 2}),
        (Address, {"city": "Accra", "street": "x"}),
        (Invoice, {"fees": 3}),
        (Any, b"bytes"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(annotation, value):
    with pytest.raises(indoubt.InvalidArguments, match="`value`"):
        parameters_of(annotation).to_params((value,), {})


def test_the_schema_and_the_defaults_come_from_the_signature():
    def pay(amount: Annotated[Decimal, "In euros."], speed: Speed = Speed.SLOW, note: str | None = None): ...

    parameters = Parameters(pay)

    assert parameters.schema == {
        "type": "object",
        "properties": {
            "amount": {"type": "number", "description": "In euros."},
            "speed": {"type": "string", "enum": ["slow", "fast"]},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["amount"],
        "additionalProperties": False,
    }
    assert parameters.schema_for_model()["properties"]["amount"]["type"] == "string"
    assert json_text.dumps(parameters.to_params((), {"amount": "1.50"})) == '{"amount": 1.50, "speed": "slow"}'


def test_the_references_of_a_pydantic_model_resolve():
    schema = parameters_of(Invoice).schema
    assert schema["properties"]["value"]["properties"]["fees"]["items"] == {"$ref": "#/$defs/Fee"}
    assert "Fee" in schema["$defs"]


def test_a_stored_result_that_does_not_fit_the_return_type_stays_json():
    parameters = parameters_of(Line)
    assert parameters.to_result({"price": Decimal("1.10")}) == Line(Decimal("1.10"))
    assert parameters.to_result({"id": "found by a probe"}) == {"id": "found by a probe"}
    assert parameters.to_result(None) is None


def test_what_cannot_be_guarded_is_refused_at_the_decorator():
    client = indoubt.Client("http://127.0.0.1:1", "never sent")

    def variadic(*texts: str): ...
    def opaque(data: bytes): ...
    def plain(text: str): ...
    def generator(text: str):
        yield text

    for function in (variadic, opaque, generator):
        with pytest.raises(TypeError):
            client.write("queue.send")(function)
    with pytest.raises(ValueError, match=r"SYSTEM\.NAME"):
        client.write(plain)
    with pytest.raises(TypeError, match="not_applied"):
        client.write("queue.send", not_applied=[KeyError])
    send = client.write("queue.send")(plain)
    with pytest.raises(TypeError, match="`txet`"):
        send.probe(lambda txet: None)
    with pytest.raises(ValueError, match="already"):
        client.write("queue.send")(plain)


def test_there_is_no_step_id_outside_a_write():
    with pytest.raises(RuntimeError, match="only inside"):
        indoubt.step_id()


def test_an_error_can_cross_to_another_process():
    error = pickle.loads(pickle.dumps(indoubt.Refused("No grant.", 403)))
    assert (str(error), error.status) == ("No grant.", 403)
