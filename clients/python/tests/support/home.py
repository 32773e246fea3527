"""A real indoubt in a temporary home, driven as an operator would drive it."""

import json
import os
import subprocess

from .waiting import PATIENCE_SECONDS, free_port, until, until_listening

# The system `queue` is left out on purpose, so its functions are undeclared and wait for a person.
CONTRACT = """
[systems.app]
caller = true
timeout = "2m"

[systems.brief]
caller = true
timeout = "1s"

[actions."app.note"]
system = "app"
tier = "reversible"
params = { text = "string" }

[actions."app.price"]
system = "app"
tier = "reversible"
params = { amount = "decimal", at = "time?", tags = "json?" }

[actions."app.book"]
system = "app"
tier = "reversible"
params = { room = "string" }
undo = { action = "app.cancel", strength = "weak", params = { booking = "${result.id}" } }

[actions."app.cancel"]
system = "app"
tier = "reversible"
params = { booking = "string" }

[actions."brief.send"]
system = "brief"
tier = "external"
params = { text = "string" }
"""


def program_named_by(variable):
    assert os.environ.get(variable), f"set {variable} to the program's path"
    return os.path.abspath(os.environ[variable])


def clean_environment():
    """Without settings that could point a process at anything but the test's own servers."""
    ours = ("INDOUBT_", "AWS_", "OPENAI_", "STRIPE_", "TEMPORAL_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(ours) and not name.lower().endswith("_proxy")
    }


class Home:
    def __init__(self, folder):
        self.folder = folder
        self.program = program_named_by("INDOUBT_TEST_PROGRAM")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = None
        self.server = None

    def set_up(self):
        self.run("init", "--operator", "alice")
        (self.folder / "indoubt.toml").write_text(CONTRACT)
        self.run("contract", "apply")
        self.token = self.add_agent("bot", "*")

    def add_agent(self, name, allow):
        return self.run("agents", "add", name, "--tenant", "acme", "--allow", allow).strip()

    def start(self, *options):
        command = [self.program, "--home", self.folder, "serve", "--listen", f"127.0.0.1:{self.port}", *options]
        self.server = subprocess.Popen(command, env=clean_environment(), stdin=subprocess.DEVNULL)
        until_listening(self.server, self.port)

    def stop(self):
        if self.server is not None:
            self.server.kill()
            self.server.wait()

    def run(self, *arguments):
        done = subprocess.run(
            [self.program, "--home", self.folder, *arguments],
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, f"{arguments}: {done.stderr}"
        return done.stdout

    def agent_environment(self):
        return clean_environment() | {"INDOUBT_URL": self.url, "INDOUBT_TOKEN": self.token}

    def step(self, run_id):
        return json.loads(self.run("runs", "show", run_id, "--json"))["steps"][0]

    def until_state(self, run_id, state):
        until(lambda: self.step(run_id)["state"] == state, f"the step to be {state}")

    def cases(self, kind):
        return json.loads(self.run("cases", "list", "--json", "--kind", kind))

    def case(self, kind, **params):
        """Waits for an open case of this kind, about a write with these parameters."""

        def find():
            for case in self.cases(kind):
                if not params or params.items() <= self.step(case["run"])["params"].items():
                    return case
            return None

        return until(find, f"a case of the kind {kind} for {params}")

    def decide(self, case, remedy, *options):
        if remedy == "approve":
            options = ("--version", str(case["version"]), *options)
        self.run("cases", "decide", case["id"], remedy, "--reason", "checked by a test", "--yes", *options)

    def approve(self, **params):
        self.decide(self.case("confirmation", **params), "approve")

    def reject(self, **params):
        self.decide(self.case("confirmation", **params), "reject")

    def edit_and_approve(self, change, **params):
        case = self.case("confirmation", **params)
        self.decide(case, "edit", "--set", change)
        [edited] = [listed for listed in self.cases("confirmation") if listed["run"] == case["run"]]
        self.decide(edited, "approve")
