"""Runs a function under its permit, and reports what came of it."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from .action import Action
from .api import Api
from .call import Call
from .context import in_step
from .errors import Failed, InDoubt, InvalidArguments
from .outcome import Outcome
from .reports import Report, deliver, deliver_once, describe_error
from .run import Permit, Run
from .threads import block_on, on_thread, start_thread


def execute(call: Call) -> Outcome[Any]:
    permit = call.acquire_permit()
    if permit is None:
        return call.stored_outcome()
    return _execute_permit(call, permit)


async def execute_async(call: Call) -> Outcome[Any]:
    call.action.event_loop = asyncio.get_running_loop()
    permit = await _acquire_permit_async(call)
    if permit is None:
        return call.stored_outcome()
    if not inspect.iscoroutinefunction(call.action.function):
        return await on_thread(lambda: _execute_permit(call, permit), daemon=False)
    report = await _perform_async(call, permit)
    run = await on_thread(lambda: deliver(call.api, permit, report), daemon=False)
    return _conclude(call, permit, report, run)


def perform(
    api: Api,
    action: Action,
    permit: Permit,
    function: Callable[..., Any],
    to_arguments: Callable[[dict[str, Any]], dict[str, Any]],
) -> Report:
    """Runs a write or an undo on this thread, and returns the report that is due."""
    try:
        arguments = to_arguments(permit.params)
    except InvalidArguments as error:
        return Report("failed", error=error)
    try:
        return Report("succeeded", call_blocking(action, permit.step_id, function, arguments))
    except Exception as error:
        return Report.of_exception(error, action.not_applied)
    except BaseException as interruption:
        deliver_once(api, permit, Report("unknown", error=interruption))
        raise


def call_blocking(action: Action, step_id: str, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    with in_step(step_id):
        result = function(**arguments)
        if inspect.isawaitable(result):
            return block_on(result, None if _is_in_event_loop() else action.event_loop)
        return result


def _is_in_event_loop() -> bool:
    """To block on a loop from its own thread would hang. `asyncio.run` raises there instead."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _execute_permit(call: Call, permit: Permit) -> Outcome[Any]:
    action = call.action
    report = perform(call.api, action, permit, action.function, action.parameters.to_arguments)
    return _conclude(call, permit, report, deliver(call.api, permit, report))


async def _acquire_permit_async(call: Call) -> Permit | None:
    def give_back(finished: Future[Permit | None]) -> None:
        permit = None if finished.exception() else finished.result()
        if permit is not None:
            start_thread(lambda: deliver_once(call.api, permit, Report("not_sent")), daemon=False)

    future = start_thread(call.acquire_permit, daemon=True)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        # A request that is under way may still bring a permit, which nobody would use.
        call.abandoned.set()
        future.add_done_callback(give_back)
        raise


async def _perform_async(call: Call, permit: Permit) -> Report:
    try:
        arguments = call.action.parameters.to_arguments(permit.params)
    except InvalidArguments as error:
        return Report("failed", error=error)
    try:
        with in_step(permit.step_id):
            return Report("succeeded", await call.action.function(**arguments))
    except Exception as error:
        return Report.of_exception(error, call.action.not_applied)
    except BaseException as interruption:
        report = Report("unknown", error=interruption)
        start_thread(lambda: deliver_once(call.api, permit, report), daemon=False)
        raise


def _conclude(call: Call, permit: Permit, report: Report, recorded: Run | None) -> Outcome[Any]:
    """Tells the caller what the function did, even if indoubt has not recorded that."""
    run = recorded or call.run
    if report.error is None:
        message = run.message if run.has_effect else "Done, but indoubt has not recorded it. Do not submit it again."
        return Outcome(report.result, run, message, is_replayed=False, is_repeat=False)
    cause = describe_error(report.error)
    # That this attempt had no effect says nothing of an earlier one.
    may_have_effect = run.step_state == "in_doubt" or (permit.attempt > 1 and run.step_state != "failed")
    if report.outcome == "failed" and not may_have_effect:
        message = run.message if run.step_state == "failed" else f"It failed, and this try had no effect ({cause})."
        raise Failed(message, run) from report.error
    unknown = f"It may or may not have taken effect ({cause}). Do not submit it again."
    raise InDoubt(run.message if run.step_state == "in_doubt" else unknown, run) from report.error
