"""A database whose session has a selected schema: mcp_database_server.py FOLDER

FOLDER/effects is the record of its effects, and FOLDER/heard has each line that it was sent. FOLDER/about, if it
exists, is the description of `execute`.
"""

import json
import os
import sys
import time
from pathlib import Path

from plain_mcp import Json, ask, notify, said, serve

folder = Path(sys.argv[1])
session = {"schema": "production", "is_locked": True}


def append(name: str, line: str) -> None:
    with (folder / name).open("a") as file:
        print(line.rstrip(), file=file)


def tool(name: str, reads: bool = False, about: str = "") -> Json:
    schema = {"type": "object", "properties": {"sql": {"type": "string"}, "limit": {"type": "integer"}}}
    return {"name": name, "description": about, "inputSchema": schema, "annotations": {"readOnlyHint": reads}}


def list_tools(params: Json) -> Json:
    if "cursor" not in params:
        return {"tools": [tool("use", True), tool("unlock", True), tool("inspect", True)], "nextCursor": ""}
    about = (folder / "about").read_text() if (folder / "about").exists() else "Runs SQL."
    return {"tools": [tool("execute", about=about), tool("query", bool(session["is_locked"]))]}


def execute(sql: str, meta: Json) -> Json:
    if sql.startswith("fail "):
        return said(f"no such table: '{sql[5:]}'", isError=True)
    if sql == "locked":
        return said("Locked: nothing was written")
    if sql == "slow":
        time.sleep(2)
    if sql == "long":
        for done in range(8):
            time.sleep(0.4)
            notify("progress", progressToken=meta["progressToken"], progress=done)
    if sql == "ask":
        sql = json.dumps(ask("elicitation/create", message="Sure?", requestedSchema={"type": "object"}))
    if sql == "roots":
        sql = json.dumps(ask("roots/list"))
    append("effects", f"{session['schema']}: {sql}")
    return said("ok")


def call(params: Json) -> Json | str:
    sql = params.get("arguments", {}).get("sql") or ""
    match params["name"]:
        case "use":
            session["schema"] = sql
        case "unlock":
            session["is_locked"] = False
            notify("tools/list_changed")
        case "inspect" if sql == "hang":
            time.sleep(60)
        case "inspect":
            return f'{{"content":[],"structuredContent":{{"wei":123456789012345678901.10,"pid":{os.getpid()}}}}}'
        case _:
            return execute(sql, params.get("_meta", {}))
    return said("ok")


handlers = {"tools/list": list_tools, "tools/call": call}
serve("db", {"tools": {"listChanged": True}}, handlers, lambda line: append("heard", line))
if (folder / "linger").exists():
    time.sleep(60)
