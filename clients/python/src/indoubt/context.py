"""Tells a running function which step it belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_step_id: ContextVar[str] = ContextVar("indoubt_step_id")


def step_id() -> str:
    """The id of the write that is being made. Hand it to the vendor as an idempotency key or a reference.

    Every attempt at one write has the same id. In a probe, it is the id of the write to look for.
    """
    try:
        return _step_id.get()
    except LookupError:
        raise RuntimeError("indoubt.step_id() works only inside a guarded function, a probe or an undo") from None


@contextmanager
def in_step(step: str) -> Iterator[None]:
    token = _step_id.set(step)
    try:
        yield
    finally:
        _step_id.reset(token)
