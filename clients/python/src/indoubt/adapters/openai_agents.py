"""Guarded functions as tools of the OpenAI Agents SDK. A held write pauses the run through `needs_approval`."""

import hashlib
import json
import math
import secrets
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState, ToolApprovalItem
from agents.run_context import _ToolInvocationRecord
from agents.tool_context import ToolContext

from ..call import Call
from ..client import Client
from ..errors import InDoubt, InvalidArguments
from ..execution import execute_async
from ..run import Run
from ..threads import on_thread
from ..write import BaseWrite
from ._shared import ENDED, require_runs

_SCOPE_PREFIX = "indoubt-scope/"


def as_tool(write: BaseWrite, *, name: str | None = None) -> FunctionTool:
    return _GuardedTool(write, name or write.__name__)


async def wait_for_decision(client: Client, state: RunState[Any, Any]) -> None:
    """Waits until one of the held writes can go on, and releases it in `state`. Then call `Runner.run(agent, state)`.

    To release a call only lets its tool ask indoubt for the outcome, which may be a rejection.
    """
    run_ids = await _release_ready_calls(state)
    if run_ids is not None:
        await client.wait_for_any_async(require_runs(run_ids))
        await _release_ready_calls(state)


async def _release_ready_calls(state: RunState[Any, Any]) -> list[str] | None:
    """Returns the runs to wait for, or None if a call has been released."""
    run_ids = []
    has_released = False
    for item in state.get_interruptions():
        tool = _tool_of(item)
        if tool is None or item.call_id is None:
            continue
        # The same call id finds the run again.
        run = await tool.held_run(_context_of(state, item), item.call_id, item.arguments)
        if run is None:
            state.approve(item)
            has_released = True
        else:
            run_ids.append(run.id)
    return None if has_released else run_ids


def _context_of(state: RunState[Any, Any], item: ToolApprovalItem) -> RunContextWrapper[Any]:
    """The context of the run that made the call. An agent that is used as a tool has a run of its own."""
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    assert state._context is not None
    return state._context


def _scope(context: RunContextWrapper[Any]) -> str:
    """A random id of the agent's run, since some providers use the same call ids in every conversation.

    The SDK has no such id, and no public place for one. Its record of calls is saved with a `RunState`, even
    if the application replaces its own context, so the id is kept there as the name of a call.
    """
    for name in context._tool_invocations:
        if name.startswith(_SCOPE_PREFIX):
            return name.removeprefix(_SCOPE_PREFIX)
    scope = secrets.token_hex(16)
    context._tool_invocations[_SCOPE_PREFIX + scope] = _ToolInvocationRecord("function_call", _digest(""), _digest(""))
    return scope


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _tool_of(item: ToolApprovalItem) -> "_GuardedTool | None":
    for tool in item.agent.tools:
        if isinstance(tool, _GuardedTool) and tool.name == item.tool_name:
            return tool
    return None


class _GuardedTool(FunctionTool):
    def __init__(self, write: BaseWrite, name: str) -> None:
        # A tool that has been invoked can no longer pause the run. If it finds that it cannot begin after all, such
        # as when another process was faster, it must wait where it is.
        self._write = write.options(wait=math.inf)
        super().__init__(
            name=name,
            description=write.action.description,
            params_json_schema=write.action.parameters.schema_for_model(),
            strict_json_schema=False,
            needs_approval=self._is_held,
            on_invoke_tool=self._invoke,
        )

    async def held_run(self, context: RunContextWrapper[Any], call_id: str, arguments: str | None) -> Run | None:
        """Submits the call. Returns None if there is nothing to wait for."""
        try:
            run = await on_thread(self._prepare(context, call_id, arguments).submit, daemon=True)
        except ENDED:
            return None  # `_invoke` meets the same error, and can tell the model.
        return None if run.is_ready else run

    def _prepare(self, context: RunContextWrapper[Any], call_id: str, arguments: str | None) -> Call:
        given = _parse(arguments)
        scoped_id = f"openai-agents/{_scope(context)}/{call_id}/{_digest(given)[:16]}"
        return self._write.options(call_id=scoped_id).prepare_call((), given)

    async def _is_held(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        return await self.held_run(context, call_id, json.dumps(arguments)) is not None

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> str:
        try:
            return (await execute_async(self._prepare(context, context.tool_call_id, arguments))).for_model()
        except (InDoubt, *ENDED) as error:
            return error.message


def _parse(arguments: str | None) -> dict[str, Any]:
    """Reads numbers as the SDK does for `needs_approval`, so that both submit the same parameters."""
    try:
        parsed = json.loads(arguments or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise InvalidArguments("The arguments are not a JSON object.")
    return parsed
