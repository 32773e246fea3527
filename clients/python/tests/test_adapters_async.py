"""The adapters around an `async def`, within one process."""

import asyncio
import json
from decimal import Decimal

import pytest
from agents import Agent as OpenAIAgent
from agents import RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Interrupt
from pydantic_ai import Agent as PydanticAgent
from pydantic_ai import DeferredToolRequests
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from indoubt.adapters import langgraph, openai_agents, pydantic_ai


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(client, paid):
    @client.write("queue.pay")
    async def pay(amount: Decimal) -> Decimal:
        paid.append(str(amount))
        if amount > 100:
            raise TimeoutError
        return amount

    return pay


def test_a_tool_node_with_two_writes_can_be_resumed_early(client, home, pay, paid):
    builder = StateGraph(MessagesState).add_node(ToolNode([langgraph.as_tool(pay)])).add_edge(START, "tools")
    graph = builder.compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    calls = [{"name": "pay", "args": {"amount": amount}, "id": amount} for amount in ("1.50", "2.50")]

    async def main():
        await graph.ainvoke({"messages": [AIMessage("", tool_calls=calls)]}, config)
        result = await graph.ainvoke(None, config)
        assert paid == []
        home.approve(amount=1.5)
        home.approve(amount=2.5)
        while pauses := result.get("__interrupt__"):
            await langgraph.wait_for_decision_async(client, pauses)
            result = await graph.ainvoke(None, config)
        return [message.content for message in result["messages"][1:]]

    assert asyncio.run(main()) == ['{"status": "Done.", "result": 1.50}', '{"status": "Done.", "result": 2.50}']
    assert sorted(paid) == ["1.50", "2.50"]


def test_a_pause_of_the_application_is_not_answered(client):
    with pytest.raises(ValueError, match="none of these pauses"):
        langgraph.wait_for_decision(client, [Interrupt("Which colour?", id="1")])


def test_pydantic_ai_pauses_again_when_the_function_raises(client, home, pay, paid):
    def respond(messages, _info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("pay", {"amount": "200.00"})])
        return ModelResponse([TextPart(messages[-1].parts[0].content)])

    tools = [pydantic_ai.as_tool(pay)]
    agent = PydanticAgent(FunctionModel(respond), tools=tools, output_type=[str, DeferredToolRequests])

    async def resume(result):
        decided = await pydantic_ai.wait_for_decision_async(client, result.output)
        return await agent.run(message_history=result.all_messages(), deferred_tool_results=decided)

    async def main():
        held = await agent.run("Pay.")
        home.approve()
        in_doubt = await resume(held)
        assert [saved["state"] for saved in in_doubt.output.metadata.values()] == ["in_doubt"]
        home.decide(home.case("in_doubt"), "applied")
        return (await resume(in_doubt)).output

    assert json.loads(asyncio.run(main()))["status"].startswith("Done")
    assert paid == ["200.00"]


def test_the_openai_model_is_told_when_the_function_raises(client, home, pay, paid):
    model = ScriptedModel([[function_call("pay", {"amount": "200.00"}, call_id="1")], [assistant_message("Oh.")]])
    agent = OpenAIAgent(name="Payer", model=model, tools=[openai_agents.as_tool(pay)])
    config = RunConfig(tracing_disabled=True)

    async def main():
        held = await Runner.run(agent, "Pay.", run_config=config)
        early = await Runner.run(agent, held.to_state(), run_config=config)
        assert (len(early.interruptions), paid) == (1, [])
        home.approve()
        state = early.to_state()
        await openai_agents.wait_for_decision(client, state)
        await Runner.run(agent, state, run_config=config)

    asyncio.run(main())

    assert paid == ["200.00"]
    assert "outcome unknown" in model.last_call.input[-1]["output"]


def test_the_openai_model_is_told_when_its_arguments_are_not_an_object(client, pay, paid):
    model = ScriptedModel([[function_call("pay", "[1, 2]", call_id="1")], [assistant_message("Oh.")]])
    agent = OpenAIAgent(name="Payer", model=model, tools=[openai_agents.as_tool(pay)])
    config = RunConfig(tracing_disabled=True)

    async def main():
        state = (await Runner.run(agent, "Pay.", run_config=config)).to_state()
        await openai_agents.wait_for_decision(client, state)
        await Runner.run(agent, state, run_config=config)

    asyncio.run(main())

    assert paid == []
    assert model.last_call.input[-1]["output"] == "The arguments are not a JSON object."
