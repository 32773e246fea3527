"""Guarded functions as Temporal activities.

A held write ends its attempt with an error that Temporal retries. So the Temporal server keeps the wait, any worker
can take the next attempt, and `start_to_close_timeout` does not run on while a person decides.
"""

import json
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from .. import json_text
from ..errors import CallChanged, Refused
from ..execution import execute_async
from ..outcome import Outcome
from ..write import BaseWrite
from ._shared import ENDED, HELD, describe_hold

# A token can be put right and a quota comes back, so Temporal's retry policy applies to these refusals.
_PASSING_STATUSES = (401, 429)


def as_activity(
    write: BaseWrite, *, name: str | None = None, ask_every: timedelta = timedelta(seconds=5)
) -> Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]:
    """An activity that takes the function's arguments as one dict. Its name is the action's, unless given."""

    @activity.defn(name=name or write.action.name)
    async def invoke(arguments: dict[str, Any]) -> dict[str, Any]:
        call_id = _call_id(activity.info())
        try:
            return _describe(await execute_async(write.options(call_id=call_id).prepare_call((), arguments)))
        except HELD as hold:
            raise ApplicationError(
                hold.message,
                describe_hold(hold),
                type=type(hold).__name__,
                next_retry_delay=ask_every,
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        except (CallChanged, *ENDED) as error:
            may_pass = isinstance(error, Refused) and error.status in _PASSING_STATUSES
            raise ApplicationError(error.message, type=type(error).__name__, non_retryable=not may_pass) from None

    return invoke


def _call_id(info: activity.Info) -> str:
    # A standalone activity has no workflow, and its id may be used again for another run.
    return f"temporal/{info.workflow_id or ''}/{info.workflow_run_id or info.activity_run_id}/{info.activity_id}"


def _describe(outcome: Outcome[Any]) -> dict[str, Any]:
    return {
        # Temporal's default converter has no Decimal, and a float would lose digits.
        "result": json.loads(json_text.dumps(outcome.result_as_json()), parse_float=str),
        "for_model": outcome.for_model(),
        "run_id": outcome.run.id,
        "is_replayed": outcome.is_replayed,
        "is_repeat": outcome.is_repeat,
        "is_edited": outcome.is_edited,
    }
