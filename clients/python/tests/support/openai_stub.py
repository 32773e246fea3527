"""A scripted model behind OpenAI's two APIs, so that the manual's code can run as it is written."""

import json

from .servers import Server

ARGUMENTS = json.dumps({"to": "ade@example.com", "text": "Your kettle has shipped."})


class ScriptedOpenAI(Server):
    """Calls `send_mail`, and then says what the tool answered."""

    def answer(self, request):
        body = json.loads(request.body)
        reply = _response(body["input"]) if request.path.endswith("/responses") else _completion(body["messages"])
        return 200, {"id": "reply_1", "model": body["model"], **reply}


def _response(items):
    told = [item["output"] for item in items if item.get("type") == "function_call_output"]
    output = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "send_mail", "arguments": ARGUMENTS}
    if told:
        content = [{"type": "output_text", "text": told[0], "annotations": []}]
        output = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    return {"object": "response", "created_at": 1, "status": "completed", "output": [output]}


def _completion(messages):
    told = [message["content"] for message in messages if message["role"] == "tool"]
    call = {"id": "call_1", "type": "function", "function": {"name": "send_mail", "arguments": ARGUMENTS}}
    message = {"role": "assistant", "content": told[0]} if told else {"role": "assistant", "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if told else "tool_calls"}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}
