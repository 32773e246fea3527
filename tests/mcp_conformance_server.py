"""The tools, resources and prompts that the MCP conformance suite calls. No tool is marked read-only."""

import base64
import json
import time
from collections.abc import Callable

from plain_mcp import Json, ask, notify, said, serve, text

BYTES = base64.b64encode(b"not much of a picture").decode()
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def log_thrice(_: Json) -> Json:
    for stage in ("started", "processing", "completed"):
        notify("message", level="info", data=f"Tool execution {stage}")
        time.sleep(0.05)
    return said("logged")


def report_progress(call: Json) -> Json:
    for progress in (0, 50, 100):
        notify("progress", progressToken=call["_meta"]["progressToken"], progress=progress, total=100)
        time.sleep(0.05)
    return said("done")


def sample(call: Json) -> Json:
    message = {"role": "user", "content": text(call["arguments"]["prompt"])}
    return said(f"LLM response: {ask('sampling/createMessage', messages=[message], maxTokens=100)}")


def elicit(**properties: Json) -> Callable[[Json], Json]:
    schema = {"type": "object", "properties": properties}
    return lambda _: said(f"Elicited: {ask('elicitation/create', message='Please answer', requestedSchema=schema)}")


STRING = {"type": "string"}
OPTIONS = {"type": "string", "enum": ["option1", "option2"]}
TITLED = [{"const": "value1", "title": "First"}, {"const": "value2", "title": "Second"}]
TOOLS: dict[str, Callable[[Json], Json]] = {
    "test_simple_text": lambda _: said("Simple."),
    "test_image_content": lambda _: {"content": [IMAGE]},
    "test_audio_content": lambda _: {"content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}]},
    "test_embedded_resource": lambda _: {"content": [embedded("test://embedded-resource")]},
    "test_multiple_content_types": lambda _: {"content": [text("Mixed."), IMAGE, embedded("test://mixed")]},
    "test_tool_with_logging": log_thrice,
    "test_error_handling": lambda _: said("It always fails.", isError=True),
    "test_tool_with_progress": report_progress,
    "test_sampling": sample,
    "test_elicitation": elicit(username=STRING, email=STRING),
    "test_elicitation_sep1034_defaults": elicit(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": elicit(
        untitledSingle=OPTIONS,
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum={**OPTIONS, "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": OPTIONS},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
}
PROMPTS: dict[str, Callable[[Json], list[Json]]] = {
    "test_simple_prompt": lambda _: [text("Simple.")],
    "test_prompt_with_arguments": lambda arguments: [text(json.dumps(arguments))],
    "test_prompt_with_embedded_resource": lambda arguments: [embedded(arguments["resourceUri"])],
    "test_prompt_with_image": lambda _: [IMAGE, text("Look.")],
}


def read(params: Json) -> Json:
    uri = params["uri"]
    content = {"mimeType": "image/png", "blob": BYTES} if "binary" in uri else {"mimeType": "text/plain", "text": uri}
    return {"contents": [{"uri": uri, **content}]}


def get_prompt(params: Json) -> Json:
    contents = PROMPTS[params["name"]](params.get("arguments", {}))
    return {"messages": [{"role": "user", "content": content} for content in contents]}


def named(name: str) -> Json:
    return {"name": name, "description": f"For {name}."}


serve(
    "conformance",
    {"tools": {}, "resources": {"subscribe": True}, "prompts": {}, "logging": {}, "completions": {}},
    {
        "tools/list": lambda _: {"tools": [{**named(name), "inputSchema": {"type": "object"}} for name in TOOLS]},
        "tools/call": lambda call: TOOLS[call["name"]](call),
        "resources/list": lambda _: {"resources": [{**named("text"), "uri": "test://static-text"}]},
        "resources/read": read,
        "resources/subscribe": lambda _: {},
        "resources/unsubscribe": lambda _: {},
        "prompts/list": lambda _: {"prompts": [named(name) for name in PROMPTS]},
        "prompts/get": get_prompt,
        "logging/setLevel": lambda _: {},
        "completion/complete": lambda _: {"completion": {"values": ["paris"]}},
    },
)
