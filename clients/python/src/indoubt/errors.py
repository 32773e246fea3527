"""The exceptions of the package."""

from .run import Run


class NotApplied(Exception):
    """Raise this from a guarded function when you are sure that the write had no effect."""


class IndoubtError(Exception):
    """The base of everything that this package raises. `message` is written for a model to read."""

    def __init__(self, message: str, *details: object) -> None:
        # Pickle rebuilds an exception from `args`, so they hold every argument of a subclass.
        super().__init__(message, *details)
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidArguments(IndoubtError, TypeError):
    """The arguments do not fit the function's signature. Nothing was submitted."""


class Unreachable(IndoubtError):
    """indoubt gave no usable answer, so this call did not run the function."""


class Refused(IndoubtError):
    """indoubt refused the request, for example because the agent has no grant for the action."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status


class CallChanged(IndoubtError):
    """The call's id was used before with other arguments or options. That earlier call may have taken effect."""


class NotDone(IndoubtError):
    """indoubt has the write, but there is no result to return. `run` says how the write stands."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message, run)
        self.run = run


class Pending(NotDone):
    """The write waits for a person or for its turn, or another process is making it. Call again later."""


class InDoubt(NotDone):
    """The write may have taken effect. A probe or a person must settle it."""


class Rejected(NotDone):
    """The write has ended and no effect stands: it was rejected or cancelled, or it expired."""


class Failed(Rejected):
    """The write was tried, and had no effect."""


class Undone(Rejected):
    """The write took effect, and was then undone."""
