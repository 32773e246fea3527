"""One call of a guarded function: its submission, and the wait for a permit or an answer."""

import hashlib
import itertools
import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .action import Action
from .api import LONG_POLL_SECONDS, Api
from .errors import CallChanged, Failed, InDoubt, NotDone, Pending, Refused, Rejected, Undone, Unreachable
from .outcome import Outcome
from .run import Permit, Run

# Even a call that does not wait for a person waits this long for its turn, such as behind a write to the same target.
_TURN_SECONDS = 3.0
_PAUSE_SECONDS = 0.25
_LONGEST_CALL_ID = 200


@dataclass(frozen=True)
class Options:
    wait: float = 0
    call_id: str | None = None
    on_behalf_of: str | None = None
    goal: str | None = None
    repeat: bool = False


class Call:
    """Its methods block. Async code runs them on a thread."""

    run: Run
    """The latest that is known, once the call has been submitted."""

    def __init__(
        self,
        api: Api,
        action: Action,
        options: Options,
        params: dict[str, Any],
        earlier_forms: Iterable[dict[str, Any]],
    ) -> None:
        self.api = api
        self.action = action
        self.abandoned = threading.Event()
        self._options = options
        self._params = params
        self._earlier_forms = earlier_forms
        self._call_id = _shorten(options.call_id) if options.call_id else None
        self._key = f"{action.name}:{self._call_id or secrets.token_hex(16)}"
        self._started_at = time.monotonic()

    def submit(self) -> Run:
        """Submits the write without asking for its permit."""
        self.run, _ = self._submit(None, 0)
        return self.run

    def acquire_permit(self) -> Permit | None:
        """Returns None if the write has ended, or the time to wait is over."""
        token = secrets.token_hex(16)
        self.run, permit = self._submit(token, _TURN_SECONDS)
        while permit is None and not self.run.has_ended and not self.abandoned.is_set():
            try:
                if self.run.can_begin:
                    permit = self.api.begin(self.run.step_id, token)
                    if permit is not None:
                        break
                    token = secrets.token_hex(16)
                    self.abandoned.wait(_PAUSE_SECONDS)
                if self._seconds_left() <= 0:
                    break
                self.run = self.api.read_run(self.run.id, min(self._seconds_left(), LONG_POLL_SECONDS))
            except Unreachable:
                # A long wait outlasts a restart. The token stays, in case a permit was lost on its way.
                if self._seconds_left() <= 0 or self.api.closed.is_set():
                    raise
        if permit is None and self.run.has_ended and self.run.is_duplicate and self._is_own_run():
            # A resumed call is no repeat, so its model should not read that it "was submitted before".
            self.run = self.api.read_run(self.run.id)
        return permit

    def stored_outcome(self) -> Outcome[Any]:
        """The answer for a call that got no permit."""
        if not self.run.has_effect:
            raise _error_for(self.run)
        result = self.action.parameters.to_result(self.run.result)
        return Outcome(result, self.run, self.run.message, is_replayed=True, is_repeat=not self._is_own_run())

    def _submit(self, token: str | None, wait_seconds: float) -> tuple[Run, Permit | None]:
        # A key that is taken starts no run. So an earlier form gets the run of the first call, or is refused as well.
        for params in itertools.chain([self._params], self._earlier_forms):
            try:
                return self.api.submit(self._submission(params), self._key, token, wait_seconds)
            except Refused as refusal:
                if not _is_about_key(refusal):
                    raise
        raise CallChanged(
            f"An earlier call with the id {self._call_id} may have taken effect. It had other arguments or options, "
            "so this call cannot tell how it stands. Do not submit it again until a person has checked."
        )

    def _is_own_run(self) -> bool:
        return self._call_id is not None and self.run.call_id == self._call_id

    def _seconds_left(self) -> float:
        allowed = self._options.wait
        if self.run.state == "running":
            allowed = max(allowed, _TURN_SECONDS)
        return self._started_at + allowed - time.monotonic()

    def _submission(self, params: dict[str, Any]) -> dict[str, Any]:
        step = {"action": self.action.name, "params": params, "function": self.action.describe()}
        fields = {
            "call_id": self._call_id,
            "on_behalf_of": self._options.on_behalf_of,
            "goal": self._options.goal,
            "repeat": self._options.repeat,
        }
        return {"steps": [step]} | {name: value for name, value in fields.items() if value}


def _is_about_key(refusal: Refused) -> bool:
    return refusal.status == 422 and "Idempotency-Key came with another body" in refusal.message


def _shorten(call_id: str) -> str:
    if len(call_id) <= _LONGEST_CALL_ID:
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()


def _error_for(run: Run) -> NotDone:
    if run.step_state == "in_doubt":
        return InDoubt(run.message, run)
    if run.step_state == "failed":
        return Failed(run.message, run)
    if run.step_state == "compensated":
        return Undone(run.message, run)
    if run.has_ended:
        return Rejected(run.message, run)
    return Pending(run.message, run)
