import asyncio
import json

from agents import Agent, Runner, RunState, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from indoubt.adapters.openai_agents import as_tool, wait_for_decision

set_tracing_disabled(True)


def start(trial):
    _, agent = _build(trial)
    result = asyncio.run(Runner.run(agent, "Send them."))
    if result.interruptions:
        (trial.folder / "state.json").write_text(result.to_state().to_string())
    else:
        trial.save_answer(result.final_output)


def resume(trial):
    if (trial.folder / "state.json").exists():
        asyncio.run(_resume(trial))


async def _resume(trial):
    client, agent = _build(trial)
    state = await RunState.from_string(agent, (trial.folder / "state.json").read_text())
    while True:
        if trial.is_guarded:
            await wait_for_decision(client, state)
        else:
            for pause in state.get_interruptions():
                state.approve(pause)
        result = await Runner.run(agent, state)
        if not result.interruptions:
            break
        state = result.to_state()
    trial.save_answer(result.final_output)


def _build(trial):
    def respond(call):
        outputs = [item for item in call.input if item.get("type") == "function_call_output"]
        if outputs:
            return [assistant_message(json.dumps({item["call_id"]: item["output"] for item in outputs}))]
        return [function_call("send", arguments, call_id=call_id) for call_id, arguments in trial.calls().items()]

    client = None
    if trial.is_guarded:
        client, write = trial.guard()
        send = as_tool(write)
    else:
        send = function_tool(trial.send, needs_approval=True)
    model = ScriptedModel([ModelStep.respond(respond), ModelStep.respond(respond)])
    return client, Agent(name="Sender", model=model, tools=[send])
