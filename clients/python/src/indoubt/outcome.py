"""A write that has taken effect, and how to tell a model of it."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import json_text, values
from .run import Run

R_co = TypeVar("R_co", covariant=True)

_REPLAYED = "An earlier call already made this write. Nothing was done now, and the result is that of the earlier call."
_EDITED = "A person edited this call. It was made with `params`, and not with the arguments that you gave."


@dataclass(frozen=True)
class Outcome(Generic[R_co]):
    """The result of a write, and how it came about."""

    result: R_co
    run: Run
    message: str
    is_replayed: bool
    """The function did not run in this call, and `result` comes from indoubt's store."""
    is_repeat: bool
    """It is replayed, and the run began with another call: one with another `call_id`, or with none."""

    @property
    def is_edited(self) -> bool:
        return self.run.is_edited

    def for_model(self) -> str:
        """The result as JSON text, with what a model must know so as not to misread it."""
        told: dict[str, Any] = {"status": self.message}
        if self.is_repeat:
            told["replayed"] = _REPLAYED
        if self.is_edited:
            told["edited"] = _EDITED
            told["params"] = self.run.params
        told["result"] = self.result_as_json()
        return json_text.dumps(told, ascii_only=False)

    def result_as_json(self) -> Any:
        """The result as JSON values, or its text if it has no JSON form."""
        try:
            return values.to_json(self.result)
        except (ValueError, RecursionError):
            return str(self.result)
