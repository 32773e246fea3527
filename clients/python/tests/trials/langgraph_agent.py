import json
import sqlite3

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

from indoubt.adapters.langgraph import as_tool, wait_for_decision


class ScriptedModel(BaseChatModel):
    calls: dict

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        told = {message.tool_call_id: message.content for message in messages if isinstance(message, ToolMessage)}
        calls = [{"name": "send", "args": arguments, "id": call_id} for call_id, arguments in self.calls.items()]
        reply = AIMessage(json.dumps(told)) if told else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def start(trial):
    _, agent, config = _build(trial)
    agent.invoke({"messages": [("user", "Send them.")]}, config)


def resume(trial):
    client, agent, config = _build(trial)
    result = agent.invoke(None, config)
    while pauses := result.get("__interrupt__"):
        if trial.is_guarded:
            wait_for_decision(client, pauses)
            command = None
        else:
            command = Command(resume={pause.id: True for pause in pauses})
        result = agent.invoke(command, config)
    trial.save_answer(result["messages"][-1].content)


def _build(trial):
    @tool
    def send(text: str) -> dict:
        """Sends a message, after the framework's own approval."""
        interrupt("Send it?")
        return trial.send(text)

    client = None
    if trial.is_guarded:
        client, write = trial.guard()
        send = as_tool(write)
    saver = SqliteSaver(sqlite3.connect(trial.folder / "state.db", check_same_thread=False))
    agent = create_agent(ScriptedModel(calls=trial.calls()), [send], checkpointer=saver)
    return client, agent, {"configurable": {"thread_id": trial.conversation}}
