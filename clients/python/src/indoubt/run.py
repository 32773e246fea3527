"""What indoubt answers: a run with one write, and a permit to make that write."""

from dataclasses import dataclass, field
from typing import Any, Self

_STATES_WITH_EFFECT = ("succeeded", "compensation_failed")
_STATES_WITHOUT_EFFECT = ("failed", "rejected", "expired", "cancelled", "compensated")


@dataclass(frozen=True)
class Run:
    """A run and its only step. `body` is the whole answer, as the HTTP API describes it."""

    id: str
    state: str
    message: str
    call_id: str | None
    step_id: str
    step_state: str
    can_begin: bool
    is_duplicate: bool
    is_edited: bool
    is_asserted: bool
    params: Any = field(repr=False)
    result: Any = field(repr=False)
    body: dict[str, Any] = field(repr=False)

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        step = body["steps"][0]
        return cls(
            id=body["id"],
            state=body["state"],
            message=body["message"],
            call_id=body.get("call_id"),
            step_id=step["id"],
            step_state=step["state"],
            can_begin=step.get("can_begin", False),
            is_duplicate=body["duplicate"],
            is_edited=step["edited"],
            is_asserted=step["asserted"],
            params=step["params"],
            result=step["result"],
            body=body,
        )

    @property
    def has_effect(self) -> bool:
        return self.step_state in _STATES_WITH_EFFECT

    @property
    def has_ended(self) -> bool:
        return self.has_effect or self.step_state in _STATES_WITHOUT_EFFECT

    @property
    def is_ready(self) -> bool:
        """Whether calling the function again would get further than `Pending` or `InDoubt`."""
        return self.can_begin or self.has_ended


@dataclass(frozen=True)
class Permit:
    """The right to run a function once, with the parameters as they were approved."""

    step_id: str
    attempt: int
    params: dict[str, Any] = field(repr=False)

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        return cls(step_id=body["step"], attempt=body["attempt"], params=body["params"])
