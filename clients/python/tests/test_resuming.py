"""A call that is made again: after a retry, after a deployment, beside other tools, or with a reused id."""

import asyncio
import dataclasses
import json
import uuid

import pydantic
import pytest
from agents import Agent, RunConfig, Runner, RunState
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from support.waiting import PATIENCE_SECONDS
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

import indoubt
from indoubt.adapters import langgraph, openai_agents, temporal

THREAD = {"configurable": {"thread_id": "1"}}
UNTRACED = RunConfig(tracing_disabled=True)


class Mail(pydantic.BaseModel):
    to: str
    copies: int = 1
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


@pytest.fixture
def deployed(home):
    with indoubt.Client(home.url, home.token) as client:
        yield client


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_retry_without_effect_leaves_the_doubt(client, home, is_recorded):
    errors = [TimeoutError(), indoubt.NotApplied("It exists already.")]

    @client.write("app.note")
    def note(text: str) -> None:
        if len(errors) == 1 and not is_recorded:
            home.run("agents", "rotate", "bot")
        raise errors.pop(0)

    with pytest.raises(indoubt.InDoubt) as first:
        note("Hi")
    home.decide(home.case("in_doubt"), "retry")
    assert client.wait_for_any([first.value.run.id], PATIENCE_SECONDS)
    with pytest.raises(indoubt.InDoubt):
        note("Hi")
    assert errors == []


def test_a_call_finds_its_run_after_a_default_was_added(client, deployed, home):
    def before(text: str, copies: int = 1) -> None:
        raise TimeoutError

    def after(text: str, urgent: bool = False, copies: int = 1) -> None:
        pytest.fail("the write ran twice")

    send = client.write("queue.send")(before).options(call_id="1")
    with pytest.raises(indoubt.Pending):
        send("Hi")
    home.approve(copies=1)
    with pytest.raises(indoubt.InDoubt) as first:
        send.options(wait=1)("Hi")

    resumed = deployed.write("queue.send")(after).options(call_id="1")
    with pytest.raises(indoubt.InDoubt) as second:
        resumed("Hi")
    assert second.value.run.id == first.value.run.id
    with pytest.raises(indoubt.CallChanged):
        resumed("Hi", urgent=True)


def test_a_generated_default_does_not_make_another_call(client, home):
    sent = []

    @client.write("queue.send")
    def send(mail: Mail) -> None:
        sent.append(mail.id)

    with pytest.raises(indoubt.Pending) as held:
        send.options(call_id="1")({"to": "ade"})
    home.approve(mail={"to": "ade", "copies": 1})
    send.options(call_id="1", wait=PATIENCE_SECONDS)({"to": "ade"})
    assert send.options(call_id="2").run({"to": "ade"}).is_repeat
    assert len(sent) == 1
    with pytest.raises(indoubt.InvalidArguments, match="not known"):
        send.action.companion_arguments(lambda mail: None, held.value.run.params, None)
    given = Mail(to="ade")
    assert send.action.parameters.to_params((given,), {})["mail"]["id"] == str(given.id)


def graph_of(*tools):
    builder = StateGraph(MessagesState).add_node(ToolNode(tools)).add_edge(START, "tools")
    return builder.compile(checkpointer=InMemorySaver())


def asking_for(**calls):
    return {"messages": [AIMessage("", tool_calls=[{"name": n, "args": a, "id": n} for n, a in calls.items()])]}


def test_a_changed_call_is_raised_to_the_application_and_not_told_to_the_model(client, deployed):
    def graph_with(client, default):
        def send(text: str, copies: int = default) -> None: ...

        return graph_of(langgraph.as_tool(client.write("queue.send")(send)))

    graph_with(client, 1).invoke(asking_for(send={"text": "Hi"}), THREAD)
    with pytest.raises(indoubt.CallChanged, match="may have taken effect"):
        graph_with(deployed, 2).invoke(asking_for(send={"text": "Hi"}), THREAD)


@pytest.mark.parametrize("answers_our_pause", [False, True])
def test_a_resume_does_not_answer_another_tool(client, home, answers_our_pause):
    sent, answers = [], []

    @tool
    def wipe() -> str:
        """Asks first."""
        answers.append(interrupt("Really wipe?"))
        return "asked"

    send = langgraph.as_tool(client.write("queue.send")(lambda text: sent.append(text)), name="send")
    graph = graph_of(send, wipe)
    [ours] = graph.invoke(asking_for(send={"text": "Hi"}, wipe={}), THREAD)["__interrupt__"]
    home.approve()
    resume = langgraph.wait_for_decision(client, [ours])
    [theirs] = graph.invoke(Command(resume={ours.id: True}) if answers_our_pause else resume, THREAD)["__interrupt__"]
    assert (theirs.value, sent, answers) == ("Really wipe?", ["Hi"], [])
    assert "__interrupt__" not in graph.invoke(Command(resume={theirs.id: "no"}), THREAD)
    assert (sent, answers) == (["Hi"], ["no"])


def test_a_held_write_does_not_take_the_answer_for_another_tool(client, home):
    @tool
    def ask() -> str:
        """Asks."""
        return interrupt("Which colour?")

    graph = graph_of(ask, langgraph.as_tool(client.write("queue.send")(lambda text: None), name="send"))
    [theirs] = graph.invoke(asking_for(ask={}, send={"text": "Hi"}), THREAD)["__interrupt__"]
    [ours] = graph.invoke(Command(resume={theirs.id: "red"}), THREAD)["__interrupt__"]
    assert graph.get_state(THREAD).interrupts == (ours,)
    home.approve()
    langgraph.wait_for_decision(client, [ours])
    assert graph.invoke(None, THREAD)["messages"][1].content == "red"


def agent_that_calls(tool, arguments, call_id="functions.note:0"):
    def respond(call):
        told = [item["output"] for item in call.input if item.get("type") == "function_call_output"]
        return [assistant_message(told[0]) if told else function_call(tool.name, arguments, call_id=call_id)]

    return Agent(name=f"Caller of {tool.name}", model=ScriptedModel([ModelStep.respond(respond)] * 4), tools=[tool])


def test_openai_conversations_may_use_the_same_call_id(client, home):
    effects = []
    note = openai_agents.as_tool(client.write("app.note")(lambda text: effects.append(text)), name="note")

    def ask(text):
        result = asyncio.run(Runner.run(agent_that_calls(note, {"text": text}), "Go.", run_config=UNTRACED))
        return "held" if result.interruptions else json.loads(result.final_output)["status"]

    assert [ask("on"), ask("off"), ask("on")] == ["Done.", "Done.", "held"]
    assert effects == ["on", "off"]
    home.case("confirmation", text="on")


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_openai_call_keeps_its_id_in_a_saved_state(client, home, is_nested):
    effects = []
    # With `repeat`, only the call's id can lead back to the first run.
    write = client.write("queue.send")(lambda text: effects.append(text)).options(repeat=True)
    agent = agent_that_calls(openai_agents.as_tool(write, name="send"), {"text": "Hi"})
    if is_nested:
        agent = agent_that_calls(agent.as_tool("inner", "Sends.", run_config=UNTRACED), {"input": "Go."}, "outer")

    async def main():
        saved = (await Runner.run(agent, "Go.", run_config=UNTRACED)).to_state().to_string()
        home.approve()
        for _ in range(2):
            state = await RunState.from_string(agent, saved, context_override={"user": "ade"})
            await asyncio.wait_for(openai_agents.wait_for_decision(client, state), PATIENCE_SECONDS)
            result = await Runner.run(agent, state, run_config=UNTRACED)
            assert json.loads(result.final_output)["status"] == "Done."

    asyncio.run(main())
    assert (effects, home.cases("confirmation")) == (["Hi"], [])


def test_each_run_of_a_standalone_activity_is_its_own_call(client):
    effects = []
    note = temporal.as_activity(client.write("app.note")(lambda text: effects.append(text)))

    def run(run_id, text):
        environment = ActivityEnvironment()
        standalone = {"workflow_id": None, "workflow_run_id": None, "activity_run_id": run_id}
        environment.info = dataclasses.replace(environment.info, **standalone)
        return asyncio.run(environment.run(note, {"text": text}))

    run("1", "on")
    run("2", "off")
    assert not run("2", "off")["is_repeat"]
    with pytest.raises(ApplicationError) as changed:
        run("2", "other")
    assert (effects, changed.value.type) == (["on", "off"], "CallChanged")
