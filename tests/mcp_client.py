"""The official MCP client, driven by lines of JSON: [METHOD, ARGUMENT...] in, and its result out.

Its one argument is JSON: a URL with a token, or a server as a client's settings name it. It gives up after 5 s.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ListRootsResult, Root


def client_for(settings: dict[str, Any]) -> Client:
    mode = settings.pop("mode", "auto")
    if "url" not in settings:
        root = settings.pop("root", None)

        async def list_roots(_: object) -> ListRootsResult:
            return ListRootsResult(roots=[Root(uri=root)])

        return Client(StdioServerParameters(**settings), mode=mode, list_roots_callback=list_roots if root else None)
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {settings['token']}"}, trust_env=False)
    return Client(streamable_http_client(settings["url"], http_client=http), mode=mode)


async def main() -> None:
    async with client_for(json.loads(sys.argv[1])) as client:
        print(json.dumps(client.protocol_version), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            method, *arguments = json.loads(line)
            result = await asyncio.wait_for(getattr(client, method)(*arguments), 5)
            print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)


asyncio.run(main())
