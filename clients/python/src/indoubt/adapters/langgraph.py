"""Guarded functions as LangGraph tools. A held write pauses the graph with `interrupt()`."""

from collections.abc import Iterable
from typing import Any, NoReturn

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, Interrupt, interrupt

from ..call import Call
from ..client import Client
from ..errors import NotDone
from ..execution import execute, execute_async
from ..write import BaseWrite
from ._shared import ENDED, HELD, describe_hold, held_run, require_runs


def as_tool(write: BaseWrite, *, name: str | None = None) -> BaseTool:
    """A tool for `create_agent` or a `ToolNode`. The graph needs a checkpointer."""

    def prepare(runtime: ToolRuntime, arguments: dict[str, Any]) -> Call:
        thread_id = runtime.config.get("configurable", {}).get("thread_id")
        call_id = f"langgraph/{thread_id}/{runtime.tool_call_id}" if thread_id else None
        return write.options(call_id=call_id).prepare_call((), arguments)

    def invoke(indoubt_runtime: ToolRuntime, **arguments: Any) -> str:
        try:
            return execute(prepare(indoubt_runtime, arguments)).for_model()
        except HELD as hold:
            _pause(hold)
        except ENDED as error:
            raise ToolException(error.message) from error

    async def invoke_async(indoubt_runtime: ToolRuntime, **arguments: Any) -> str:
        try:
            return (await execute_async(prepare(indoubt_runtime, arguments))).for_model()
        except HELD as hold:
            _pause(hold)
        except ENDED as error:
            raise ToolException(error.message) from error

    return StructuredTool(
        name=name or write.__name__,
        description=write.action.description,
        args_schema=write.action.parameters.schema_for_model(),
        func=invoke,
        coroutine=invoke_async,
        handle_tool_error=True,
    )


def wait_for_decision(client: Client, interrupts: Iterable[Interrupt]) -> Command[Any]:
    """Waits until one of the held writes can go on, and returns the command that resumes the graph."""
    held = _held_runs(interrupts)
    client.wait_for_any(require_runs(held.values()))
    return Command(resume=dict.fromkeys(held, True))


async def wait_for_decision_async(client: Client, interrupts: Iterable[Interrupt]) -> Command[Any]:
    held = _held_runs(interrupts)
    await client.wait_for_any_async(require_runs(held.values()))
    return Command(resume=dict.fromkeys(held, True))


def _held_runs(interrupts: Iterable[Interrupt]) -> dict[str, str]:
    return {pause.id: run_id for pause in interrupts if (run_id := held_run(pause.value))}


def _pause(hold: NotDone) -> NoReturn:
    # A resume runs the tool from its top, and `interrupt` returns once for each earlier resume before it raises.
    # What it returns is ignored, since only indoubt can approve the write.
    while True:
        interrupt(describe_hold(hold))
