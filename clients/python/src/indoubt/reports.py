"""Tells indoubt what came of a permit."""

import logging
from dataclasses import dataclass
from typing import Any, Literal, Self

from . import json_text, values
from .action import ExceptionTypes
from .api import Api, is_temporary
from .errors import NotApplied, Refused, Unreachable
from .run import Permit, Run

_log = logging.getLogger("indoubt")

_LARGEST_BODY_BYTES = 16 << 20
_SMALL_BODY_BYTES = 64 << 10
_LONGEST_ERROR = 500
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5.0
_MOST_FAULTS_WITH_RESULT = 3


@dataclass(frozen=True)
class Report:
    outcome: Literal["succeeded", "failed", "not_sent", "unknown"]
    result: Any = None
    error: BaseException | None = None

    @classmethod
    def of_exception(cls, error: BaseException, not_applied: ExceptionTypes) -> Self:
        is_certain = isinstance(error, (NotApplied, not_applied))
        return cls("failed" if is_certain else "unknown", error=error)


def deliver(api: Api, permit: Permit, report: Report) -> Run | None:
    """Tries until indoubt takes the report. Returns None if it never will, or the client has been closed."""
    bare_body = _bare_body(permit, report)
    body = _full_body(permit, report) or bare_body
    pause_seconds = _FIRST_PAUSE_SECONDS
    faults = 0
    while True:
        try:
            return api.report(permit.step_id, body)
        except Unreachable as error:
            # A proxy may hang up on a body that it finds too large. It does the same while indoubt restarts.
            if len(body) > _SMALL_BODY_BYTES:
                faults += isinstance(error.__cause__, BrokenPipeError | ConnectionResetError)
            _log.warning("The report on step %s will be sent again: %s", permit.step_id, error)
        except Refused as refusal:
            if is_temporary(refusal) or refusal.status == 429:
                faults += refusal.status == 500
                _log.warning("The report on step %s will be sent again: %s", permit.step_id, refusal)
            elif body != bare_body and refusal.status != 409:
                faults = _MOST_FAULTS_WITH_RESULT
                _log.warning("Step %s is reported without its details: %s", permit.step_id, refusal)
            else:
                _log.error("indoubt refused to record step %s as %s: %s", permit.step_id, report.outcome, refusal)
                return None
        if faults >= _MOST_FAULTS_WITH_RESULT:
            body = bare_body
        if api.closed.wait(pause_seconds):
            return None
        pause_seconds = min(pause_seconds * 2, _LONGEST_PAUSE_SECONDS)


def deliver_once(api: Api, permit: Permit, report: Report) -> None:
    """For a caller that is being stopped, and must not be held up. If this is lost, the write goes in doubt anyway."""
    try:
        api.report(permit.step_id, _full_body(permit, report) or _bare_body(permit, report))
    except (Unreachable, Refused) as error:
        _log.warning("Step %s could not be reported as %s: %s", permit.step_id, report.outcome, error)


def describe_error(error: BaseException) -> str:
    words = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return words[:_LONGEST_ERROR]


def _bare_body(permit: Permit, report: Report) -> bytes:
    return json_text.dumps({"attempt": permit.attempt, "outcome": report.outcome}).encode()


def _full_body(permit: Permit, report: Report) -> bytes | None:
    fields: dict[str, Any] = {"attempt": permit.attempt, "outcome": report.outcome}
    try:
        if report.error is not None:
            fields["error"] = describe_error(report.error)
        if report.result is not None:
            fields["result"] = values.to_json(report.result)
        body = json_text.dumps(fields).encode()
    except Exception as error:  # Converting a result runs the code of its class, which may raise anything.
        _log.warning("Step %s is reported without its result: %s", permit.step_id, error)
        return None
    if len(body) > _LARGEST_BODY_BYTES:
        _log.warning("Step %s is reported without its result, which is too large", permit.step_id)
        return None
    return body
