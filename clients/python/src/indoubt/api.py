"""The routes of indoubt that a caller uses."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from . import json_text
from .errors import Refused, Unreachable
from .run import Permit, Run
from .transport import Transport

LONG_POLL_SECONDS = 20.0
# The first retry is at once, because the usual cause is a kept connection that the server has closed.
_RETRY_PAUSES_SECONDS = (0.0, 0.2, 0.8)


class Api:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.closed = transport.closed

    def submit(
        self, submission: dict[str, Any], key: str, begin_token: str | None, wait_seconds: float
    ) -> tuple[Run, Permit | None]:
        """The key and the token make a retry safe: it gets the same run, and the same permit."""
        path = "/v1/runs" + _query(wait_seconds, begin_token)
        body = _encode(submission)
        headers = {"Idempotency-Key": quote(key, safe="/:")}
        answer = self._retry(
            lambda: self._transport.request("POST", path, body, headers=headers, wait_seconds=wait_seconds)
        )
        permit = answer.get("permit")
        return Run.from_json(answer), Permit.from_json(permit) if permit else None

    def read_run(self, run_id: str, wait_seconds: float = 0) -> Run:
        path = f"/v1/runs/{quote(run_id, safe='')}{_query(wait_seconds)}"
        return Run.from_json(self._retry(lambda: self._transport.request("GET", path, wait_seconds=wait_seconds)))

    def begin(self, step_id: str, token: str) -> Permit | None:
        """Returns None if the step cannot begin now."""
        body = _encode({"token": token})
        try:
            answer = self._retry(lambda: self._transport.request("POST", f"/v1/steps/{step_id}/begin", body))
        except Refused as refusal:
            if refusal.status == 409:
                return None
            raise
        return Permit.from_json(answer)

    def report(self, step_id: str, body: bytes) -> Run:
        """Tries once. `reports` has its own rules for trying again."""
        return Run.from_json(self._transport.request("POST", f"/v1/steps/{step_id}/report", body))

    def poll_tasks(self, probes: list[str], undos: list[str], is_first: bool) -> list[dict[str, Any]]:
        """Tries once, since the poll after a broken connection must say `is_first`."""
        body = _encode({"probes": probes, "undos": undos, "is_first": is_first})
        path = "/v1/tasks" + _query(LONG_POLL_SECONDS)
        return list(self._transport.request("POST", path, body, wait_seconds=LONG_POLL_SECONDS)["tasks"])

    def answer_probe(self, probe_id: str, answer: dict[str, Any]) -> None:
        body = _encode(answer)
        self._retry(lambda: self._transport.request("POST", f"/v1/probes/{probe_id}", body))

    def _retry(self, send: Callable[[], Any]) -> Any:
        for pause_seconds in _RETRY_PAUSES_SECONDS:
            try:
                return _send_once(send)
            except Unreachable:
                self.closed.wait(pause_seconds)
        return _send_once(send)


def is_temporary(refusal: Refused) -> bool:
    return refusal.status >= 500 or refusal.status == 408


def _send_once(send: Callable[[], Any]) -> Any:
    try:
        return send()
    except Refused as refusal:
        if is_temporary(refusal):
            raise Unreachable(f"indoubt cannot answer now: {refusal}") from refusal
        raise


def _encode(body: dict[str, Any]) -> bytes:
    return json_text.dumps(body).encode()


def _query(wait_seconds: float, begin_token: str | None = None) -> str:
    query = {}
    if begin_token is not None:
        query["begin"] = begin_token
    if wait_seconds > 0:
        query["wait"] = f"{math.ceil(wait_seconds * 1000)}ms"
    return "?" + urlencode(query) if query else ""
