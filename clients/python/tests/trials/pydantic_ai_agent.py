import json

from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from indoubt.adapters.pydantic_ai import as_tool, wait_for_decision

REQUESTS = TypeAdapter(DeferredToolRequests)


def start(trial):
    _, agent = _build(trial)
    result = agent.run_sync("Send them.")
    if isinstance(result.output, DeferredToolRequests):
        (trial.folder / "messages.json").write_bytes(result.all_messages_json())
        (trial.folder / "requests.json").write_bytes(REQUESTS.dump_json(result.output))
    else:
        trial.save_answer(result.output)


def resume(trial):
    if not (trial.folder / "requests.json").exists():
        return
    client, agent = _build(trial)
    messages = ModelMessagesTypeAdapter.validate_json((trial.folder / "messages.json").read_bytes())
    output = REQUESTS.validate_json((trial.folder / "requests.json").read_bytes())
    while isinstance(output, DeferredToolRequests):
        results = wait_for_decision(client, output) if trial.is_guarded else output.build_results(approve_all=True)
        result = agent.run_sync(message_history=messages, deferred_tool_results=results)
        messages = result.all_messages()
        output = result.output
    trial.save_answer(output)


def _build(trial):
    def respond(messages, _info):
        returns = [part for message in messages for part in message.parts if isinstance(part, ToolReturnPart)]
        if returns:
            return ModelResponse([TextPart(json.dumps({part.tool_call_id: part.content for part in returns}))])
        return ModelResponse([ToolCallPart("send", arguments, call_id) for call_id, arguments in trial.calls().items()])

    client = None
    if trial.is_guarded:
        client, write = trial.guard()
        send = as_tool(write)
    else:
        send = Tool(trial.send, requires_approval=True)
    return client, Agent(FunctionModel(respond), tools=[send], output_type=[str, DeferredToolRequests])
