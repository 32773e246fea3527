"""A small MCP server on standard input and output, with no library between it and the bytes."""

import itertools
import json
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Handler = Callable[[Json], Json | str]

_writing = threading.Lock()
_ids = itertools.count()
_asked: dict[int, queue.Queue[Json]] = {}


def write(line: str) -> None:
    with _writing:
        print(line, flush=True)


def notify(method: str, **params: object) -> None:
    write(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}))


def ask(method: str, **params: object) -> Json:
    """Gives the client's result, or its error."""
    number = next(_ids)
    _asked[number] = queue.Queue()
    write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
    response = _asked[number].get()
    return response.get("result", response.get("error"))


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def said(words: str, **more: object) -> Json:
    return {"content": [text(words)], **more}


def _answer(request: Json, handlers: dict[str, Handler]) -> None:
    start = f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])}'
    if request["method"] not in handlers:
        return write(start + ',"error":{"code":-32601,"message":"no such method"}}')
    result = handlers[request["method"]](request.get("params") or {})
    write(f'{start},"result":{result if isinstance(result, str) else json.dumps(result)}}}')


def serve(name: str, capabilities: Json, handlers: dict[str, Handler], heard: Callable[[str], object] = str) -> None:
    """A handler gives a result, or its JSON text. `heard` gets each line that comes in."""
    about = {"capabilities": capabilities, "serverInfo": {"name": name, "version": "1"}}
    handlers["initialize"] = lambda params: {"protocolVersion": params["protocolVersion"], **about}
    handlers["ping"] = lambda _: {}
    for line in sys.stdin:
        heard(line)
        message = json.loads(line)
        if "method" not in message:
            _asked[message["id"]].put(message)
        elif "id" in message:
            threading.Thread(target=_answer, args=(message, handlers), daemon=True).start()
