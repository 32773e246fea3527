"""Temporal keeps the saved state itself. A second resume of that state is a reset of the workflow."""

import asyncio
import json
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import ActivityError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from indoubt.adapters.temporal import as_activity

ATTEMPT_TIMEOUT = timedelta(seconds=5)


@workflow.defn
class Sender:
    @workflow.run
    async def run(self) -> str:
        calls = await workflow.execute_activity("model", start_to_close_timeout=ATTEMPT_TIMEOUT)
        told = await asyncio.gather(*[self.send(arguments) for arguments in calls.values()])
        return json.dumps(dict(zip(calls, told, strict=True)))

    async def send(self, arguments):
        try:
            outcome = await workflow.execute_activity("send", arguments, start_to_close_timeout=ATTEMPT_TIMEOUT)
        except ActivityError as error:
            return error.cause.message
        return outcome["for_model"]


def start(trial):
    asyncio.run(_start(trial))


def resume(trial):
    asyncio.run(_resume(trial))


async def _start(trial):
    temporal = await Client.connect(trial.temporal_address)
    handle = await temporal.start_workflow(Sender.run, id=trial.conversation, task_queue=trial.conversation)
    if trial.is_guarded:
        async with _worker(temporal, trial):
            while not _has_paused_or_ended(await handle.describe()):
                await asyncio.sleep(0.05)


async def _resume(trial):
    temporal = await Client.connect(trial.temporal_address)
    if trial.is_second_resume:
        await _reset(temporal, trial.conversation)
    async with _worker(temporal, trial):
        trial.save_answer(await temporal.get_workflow_handle(trial.conversation).result())


def _has_paused_or_ended(description):
    pending = description.raw_description.pending_activities
    held = [each for each in pending if each.last_failure.application_failure_info.type == "Pending"]
    return 0 < len(held) == len(pending) or description.status != WorkflowExecutionStatus.RUNNING


async def _reset(temporal, workflow_id):
    history = await temporal.get_workflow_handle(workflow_id).fetch_history()
    tasks = [event for event in history.events if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED]
    request = ResetWorkflowExecutionRequest(
        namespace=temporal.namespace,
        workflow_execution=WorkflowExecution(workflow_id=workflow_id),
        workflow_task_finish_event_id=tasks[1].event_id,  # After the model's turn, and before the writes.
        request_id=uuid.uuid4().hex,
        reason="a second resume",
    )
    await temporal.workflow_service.reset_workflow_execution(request)


def _worker(temporal, trial):
    @activity.defn
    async def model() -> dict:
        return trial.calls()

    @activity.defn
    async def send(arguments: dict) -> dict:
        return {"for_model": json.dumps(trial.send(**arguments))}

    if trial.is_guarded:
        _, write = trial.guard()
        send = as_activity(write, name="send", ask_every=timedelta(seconds=0.2))
    return Worker(
        temporal,
        task_queue=trial.conversation,
        workflows=[Sender],
        activities=[model, send],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,  # So that no task waits for a worker that has gone.
        graceful_shutdown_timeout=ATTEMPT_TIMEOUT,
    )
