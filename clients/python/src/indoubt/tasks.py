"""Serves the probes and undos that indoubt asks for.

Each kind has its own long poll. A probe must be picked up at once, while an undo that cannot begin stays listed and
needs a pause between polls.
"""

import logging
import os
import secrets
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from . import values
from .action import UNDO_SUFFIX, Action
from .api import Api
from .errors import IndoubtError
from .execution import call_blocking, perform
from .reports import deliver, describe_error
from .run import Permit

_log = logging.getLogger("indoubt")

_MOST_TASKS_AT_ONCE = 16
_PAUSE_SECONDS = 1.0

Kind = Literal["probe", "undo"]


class TaskServer:
    def __init__(self, api: Api, actions: dict[str, Action]) -> None:
        self._api = api
        self._actions = actions
        self._lock = threading.Lock()
        self._process_id: int | None = None
        # The poll of each kind that is current. A thread ends when its list of names has been replaced.
        self._names: dict[Kind, list[str]] = {}

    def start(self) -> None:
        """Starts the polls, unless they are running. A forked process needs its own."""
        if self._process_id != os.getpid():
            with self._lock:
                if self._process_id != os.getpid():
                    self._process_id = os.getpid()
                    self._names = {}
            self.refresh()

    def start_if_needed(self) -> None:
        if any(action.probe or action.undo for action in list(self._actions.values())):
            self.start()

    def refresh(self) -> None:
        """Makes running polls ask for the functions that have been registered since they started."""
        if self._process_id != os.getpid():
            return
        with self._lock:
            actions = list(self._actions.values())
            self._replace_poll("probe", [action.name for action in actions if action.probe])
            own_undos = [action.name + UNDO_SUFFIX for action in actions if action.undo]
            # A contract may name any write as the undo of another.
            self._replace_poll("undo", own_undos + [action.name for action in actions])

    def _replace_poll(self, kind: Kind, names: list[str]) -> None:
        if names and names != self._names.get(kind):
            self._names[kind] = names
            threading.Thread(target=self._poll, args=(kind, names), name=f"indoubt-{kind}s", daemon=True).start()

    def _poll(self, kind: Kind, names: list[str]) -> None:
        probes, undos = (names, []) if kind == "probe" else ([], names)
        slots = threading.Semaphore(_MOST_TASKS_AT_ONCE)
        is_first = True
        is_failing = False
        while self._names.get(kind) is names and not self._api.closed.is_set():
            try:
                tasks = self._api.poll_tasks(probes, undos, is_first)
                is_first = False
                is_failing = False
                started = [self._start_task(task, slots) for task in tasks]
                if not all(started):
                    self._api.closed.wait(_PAUSE_SECONDS)
            except IndoubtError as error:
                if not is_failing and not self._api.closed.is_set():
                    _log.warning("No %s can be served until indoubt answers again: %s", kind, error)
                is_first = True
                is_failing = True
                self._api.closed.wait(_PAUSE_SECONDS)

    def _start_task(self, task: dict[str, Any], slots: threading.Semaphore) -> bool:
        """Returns False for an undo that cannot begin now."""
        slots.acquire()
        work = None
        try:
            work = self._prepare(task)
        finally:
            if work is None:
                slots.release()
        if work is None:
            return False
        # The process waits at exit for an undo, which is a write. A probe only reads.
        is_probe = task["kind"] == "probe"
        threading.Thread(target=_run_in_slot, args=(work, slots), name="indoubt-task", daemon=is_probe).start()
        return True

    def _prepare(self, task: dict[str, Any]) -> Callable[[], None] | None:
        if task["kind"] == "probe":
            return partial(self._run_probe, task)
        if not threading.main_thread().is_alive():
            return None  # The process is exiting, and must not take on a write.
        # Beginning it here takes it off the list before the next poll.
        permit = self._api.begin(task["step"], secrets.token_hex(16))
        if permit is None:
            return None
        return partial(self._run_undo, task["action"], permit)

    def _run_probe(self, task: dict[str, Any]) -> None:
        action = self._actions[task["action"]]
        assert action.probe is not None, "only actions with a probe are polled for"
        try:
            arguments = action.companion_arguments(action.probe, task["params"], task["result"])
            answer = {"found": values.to_json(call_blocking(action, task["step"], action.probe, arguments))}
        except Exception as error:
            answer = {"error": describe_error(error)}
        try:
            self._api.answer_probe(task["id"], answer)
        except IndoubtError as error:
            _log.warning("The answer to the probe of step %s was not taken: %s", task["step"], error)

    def _run_undo(self, name: str, permit: Permit) -> None:
        action = self._actions[name.removesuffix(UNDO_SUFFIX)]
        undo = action.undo if name.endswith(UNDO_SUFFIX) else None

        def to_arguments(params: dict[str, Any]) -> dict[str, Any]:
            if undo is None:
                return action.parameters.to_arguments(params)
            return action.companion_arguments(undo, params["params"], params.get("result"))

        deliver(self._api, permit, perform(self._api, action, permit, undo or action.function, to_arguments))


def _run_in_slot(work: Callable[[], None], slots: threading.Semaphore) -> None:
    try:
        work()
    finally:
        slots.release()
