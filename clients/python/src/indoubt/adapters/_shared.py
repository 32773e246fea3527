"""What the adapters have in common."""

from collections.abc import Iterable
from typing import Any

from ..errors import InDoubt, InvalidArguments, NotDone, Pending, Refused, Rejected

# The agent pauses on these, since a person or a probe has yet to decide.
HELD = (Pending, InDoubt)
# The model is told of these. `Unreachable` is left to the application, which can resume the agent later.
# So is `CallChanged`, since a model that heard of it might ask for a write again that has taken effect.
ENDED = (Rejected, Refused, InvalidArguments)


def describe_hold(hold: NotDone) -> dict[str, Any]:
    """What a framework saves with a paused call."""
    return {"indoubt_run": hold.run.id, "state": hold.run.step_state, "message": hold.message}


def held_run(saved: Any) -> str | None:
    """The run's id, if this pause is one of ours."""
    return saved.get("indoubt_run") if isinstance(saved, dict) else None


def require_runs(run_ids: Iterable[str]) -> list[str]:
    found = list(run_ids)
    if not found:
        raise ValueError("none of these pauses is a write that indoubt holds, so the application must answer them")
    return found
