"""Guarded functions as LangGraph tools. A held write pauses the graph with an interrupt."""

import hashlib
from collections.abc import Iterable
from typing import Any, NoReturn

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt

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
            _pause(hold, indoubt_runtime)
        except ENDED as error:
            raise ToolException(error.message) from error

    async def invoke_async(indoubt_runtime: ToolRuntime, **arguments: Any) -> str:
        try:
            return (await execute_async(prepare(indoubt_runtime, arguments))).for_model()
        except HELD as hold:
            _pause(hold, indoubt_runtime)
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


def wait_for_decision(client: Client, interrupts: Iterable[Interrupt]) -> None:
    """Waits until one of the held writes can go on. Then call `graph.invoke(None, config)`.

    The graph gets no resume value, because another tool of the same node could take that for a person's answer.
    """
    client.wait_for_any(_held_runs(interrupts))


async def wait_for_decision_async(client: Client, interrupts: Iterable[Interrupt]) -> None:
    await client.wait_for_any_async(_held_runs(interrupts))


def _held_runs(interrupts: Iterable[Interrupt]) -> list[str]:
    return require_runs(run_id for pause in interrupts if (run_id := held_run(pause.value)))


def _pause(hold: NotDone, runtime: ToolRuntime) -> NoReturn:
    # The calls of a node share the ids and the answers of `interrupt()`. A pause with an id of its own takes no
    # answer that was meant for another tool, and passes none on. LangGraph's ids have 32 hexadecimal digits.
    pause_id = hashlib.sha256(f"{hold.run.id}/{runtime.tool_call_id}".encode()).hexdigest()[:32]
    raise GraphInterrupt([Interrupt(describe_hold(hold), id=pause_id)])
