"""A post office on the official SDK. Each letter is a line in the file LEDGER, which is the record of its effects.

With the argument `http` it listens on a free loopback port, and prints that port.
"""

import os
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("Post Office", instructions="Letters cost nothing.", log_level="ERROR")
ledger = Path(os.environ["LEDGER"])


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def letters() -> list[str]:
    return ledger.read_text().splitlines() if ledger.exists() else []


@server.tool()
def post(text: str, then: str = "answer", weight: float = 0) -> int:
    """Posts a letter, and gives its number."""
    if then == "refuse":
        raise ToolError("no stamp")
    with ledger.open("a") as file:
        print(text, file=file)
    if then == "die":
        os._exit(1)
    if then == "fail":
        raise ToolError("the receipt printer is jammed")
    return len(letters())


@server.tool()
def recall(text: str) -> None:
    ledger.write_text("".join(f"{letter}\n" for letter in letters() if letter != text))


@server.resource("post://hours")
def hours() -> str:
    return "9 to 5"


@server.prompt()
def greeting(name: str) -> str:
    return f"Dear {name},"


# A test makes the next start slow, for as long as this file is there.
while ledger.with_name("slow-start").exists():
    time.sleep(0.05)

if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
