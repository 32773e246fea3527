"""Guarded functions as Pydantic AI tools. A held write ends the run with `DeferredToolRequests`."""

from typing import Any

from pydantic_ai import ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext, Tool
from pydantic_ai.exceptions import ToolFailed

from ..client import Client
from ..execution import execute_async
from ..write import BaseWrite
from ._shared import ENDED, HELD, describe_hold, held_run, require_runs


def as_tool(write: BaseWrite, *, name: str | None = None) -> Tool[Any]:
    """A tool for an agent that has `DeferredToolRequests` among its output types."""

    async def invoke(context: RunContext[Any], /, **arguments: Any) -> str:
        # The id of the agent's run changes on a resume, but that of its conversation does not.
        call_id = f"pydantic-ai/{context.conversation_id}/{context.tool_call_id}"
        try:
            return (await execute_async(write.options(call_id=call_id).prepare_call((), arguments))).for_model()
        except HELD as hold:
            raise ApprovalRequired(describe_hold(hold)) from hold
        except ENDED as error:
            # Unlike `ModelRetry`, this neither invites another try nor counts towards ending the agent.
            raise ToolFailed(error.message) from error

    return Tool.from_schema(
        invoke,
        name=name or write.__name__,
        description=write.action.description,
        json_schema=write.action.parameters.schema_for_model(),
        takes_ctx=True,
    )


def wait_for_decision(client: Client, requests: DeferredToolRequests) -> DeferredToolResults:
    """Waits until one of the held writes can go on, and returns the `deferred_tool_results` that resume the agent.

    They only let each tool ask indoubt again. A write that is still held is deferred once more.
    """
    held = _held_runs(requests)
    client.wait_for_any(require_runs(held.values()))
    return requests.build_results(approvals=dict.fromkeys(held, True))


async def wait_for_decision_async(client: Client, requests: DeferredToolRequests) -> DeferredToolResults:
    held = _held_runs(requests)
    await client.wait_for_any_async(require_runs(held.values()))
    return requests.build_results(approvals=dict.fromkeys(held, True))


def _held_runs(requests: DeferredToolRequests) -> dict[str, str]:
    return {call_id: run_id for call_id, saved in requests.metadata.items() if (run_id := held_run(saved))}
