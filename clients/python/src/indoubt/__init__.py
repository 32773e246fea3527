"""Puts an agent's own functions under indoubt: approved first, run once, and never blindly retried.

A call goes through these modules, in this order:

- `client` and `write` are what a user sees: the decorator, and the function that it returns.
- `parameters` turns arguments into JSON and back, with `values`, `schema`, `defaults` and `json_text`.
- `call` submits the write, and follows it until there is a permit or an answer.
- `execution` runs the function under the permit, and `reports` tells indoubt what happened.
- `api` has the routes, and `transport` the connections.

Beside them, `tasks` serves probes and undos, and `adapters` has one module for each agent framework.
"""

from .client import Client
from .context import step_id
from .errors import (
    CallChanged,
    Failed,
    InDoubt,
    IndoubtError,
    InvalidArguments,
    NotApplied,
    NotDone,
    Pending,
    Refused,
    Rejected,
    Undone,
    Unreachable,
)
from .outcome import Outcome
from .run import Run
from .write import AsyncWrite, Write

__all__ = [
    "AsyncWrite",
    "CallChanged",
    "Client",
    "Failed",
    "InDoubt",
    "IndoubtError",
    "InvalidArguments",
    "NotApplied",
    "NotDone",
    "Outcome",
    "Pending",
    "Refused",
    "Rejected",
    "Run",
    "Undone",
    "Unreachable",
    "Write",
    "step_id",
]
