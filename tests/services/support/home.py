"""A real indoubt with a built-in contract, driven as an agent and an operator would drive it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .processes import free_port, run, serving, until
from .web import Client, Object

CONTRACTS = Path(__file__).parents[3] / "fixtures" / "contracts"
FINAL = ("succeeded", "failed", "rejected", "expired", "cancelled", "compensated", "partial")


def step(action: str, **params: object) -> Object:
    return {"action": action, "params": params}


class Home:
    def __init__(self, folder: Path, contract: str, settings: dict[str, str]) -> None:
        program = os.environ.get("INDOUBT_TEST_PROGRAM")
        assert program, "set INDOUBT_TEST_PROGRAM to the program's path"
        self.command = [os.path.abspath(program), "--home", str(folder / "home")]
        self.settings = settings
        self.cli("init", "--operator", "alice")
        self.cli("operators", "add", "noor", "--role", "approver")
        self.cli("contract", "apply", str(CONTRACTS / f"{contract}.toml"))
        token = self.cli("agents", "add", "bot", "--tenant", "acme", "--allow", "*").strip()
        self.agent = Client(free_port(), {"Authorization": f"Bearer {token}"}, "/v1")

    def cli(self, *arguments: str) -> str:
        return run([*self.command, *arguments], self.settings)

    def cases(self) -> list[Object]:
        return json.loads(self.cli("cases", "list", "--json"))

    def decide(self, case: Object, remedy: str, *options: str) -> None:
        self.cli("cases", "decide", case["id"], remedy, "--reason", "checked by a test", "--yes", *options)

    def approve_all(self) -> None:
        for case in self.cases():
            if case["kind"] == "confirmation":
                self.decide(case, "approve", "--version", str(case["version"]), "--as", "noor")

    def submit(self, *steps: Object) -> str:
        return self.agent.post("/runs", {"steps": steps})["id"]

    def refusal(self, write: Object) -> str:
        reply = self.agent.offer("/runs", {"steps": [write]})
        assert reply.status == 403, reply
        return json.loads(reply.body)["detail"]

    def until_run(self, run_id: str, *states: str) -> Object:
        """Approves whatever waits, until the run is final or in one of these states."""

        def reached() -> Object | None:
            shown = self.agent.get(f"/runs/{run_id}")
            if shown["state"] in (*FINAL, *states):
                return shown
            self.approve_all()
            return None

        return until(reached, lambda: f"the run to go on: {self.agent.get(f'/runs/{run_id}')} {self.cases()}")

    def write(self, write: Object, state: str = "succeeded") -> Object:
        """Makes one write, and gives its step once that is in this state."""
        shown = self.until_run(self.submit(write), *(["needs_human"] if state == "in_doubt" else []))
        assert shown["steps"][0]["state"] == state, shown
        return shown["steps"][0]

    def undo(self, written: Object) -> None:
        self.cli("writes", "undo", written["id"], "--reason", "asked by a test", "--yes")

        def is_undone() -> bool:
            self.approve_all()
            return written["id"] in self.cli("writes", "list", "state:undone", "--json")

        until(is_undone, lambda: f"the undo: {self.cli('writes', 'list')} {self.cases()}")

    def assert_all_is_settled(self) -> None:
        self.cli("reconcile")
        assert self.cases() == []


@contextmanager
def home_with(folder: Path, contract: str, settings: dict[str, str]) -> Iterator[Home]:
    home = Home(folder, contract, settings)
    port = home.agent.port
    with serving([*home.command, "serve", "--listen", f"127.0.0.1:{port}"], port, folder, settings):
        yield home
