import dataclasses
import importlib
import json
import multiprocessing
import os
import shutil
import signal
import uuid
from pathlib import Path

from support.servers import send
from support.waiting import PATIENCE_SECONDS

import indoubt

# Importing a framework takes seconds, so the processes are forked from a server that has done that once.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["langchain.agents", "langgraph.checkpoint.sqlite", "agents.testing", "pydantic_ai", "temporalio.worker"]
)


@dataclasses.dataclass(frozen=True)
class Trial:
    framework: str
    folder: Path
    remote_url: str
    texts: list[str]
    indoubt_url: str | None = None
    indoubt_token: str | None = None
    temporal_address: str | None = None
    action: str = "queue.send"
    dies_in_function: bool = False
    is_second_resume: bool = False
    conversation: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def is_guarded(self):
        return self.indoubt_url is not None

    # What a test calls.

    def start(self):
        self.folder.mkdir()
        assert finish(self.launch("start")) == 0

    def resume(self):
        assert finish(self.launch("resume")) == 0
        return self.answer()

    def resume_and_die(self):
        assert finish(dataclasses.replace(self, dies_in_function=True).launch("resume")) == -signal.SIGKILL

    def launch(self, entry_point):
        process = _PROCESSES.Process(target=_enter, args=(self, entry_point), daemon=True)
        process.start()
        return process

    def copy_of_saved_state(self):
        folder = self.folder.with_name(self.folder.name + "-copy")
        shutil.copytree(self.folder, folder)
        return dataclasses.replace(self, folder=folder, is_second_resume=True)

    def answer(self):
        """What the model was told, by the text that it asked to send."""
        told = json.loads((self.folder / "answer.json").read_text())
        return {call["text"]: told[call_id] for call_id, call in self.calls().items()}

    # What an agent calls.

    def calls(self):
        return {f"call_{self.conversation}_{number}": {"text": text} for number, text in enumerate(self.texts)}

    def send(self, text: str) -> dict:
        """Sends a message."""
        _, reply = send(self.remote_url, "POST", "/", text.encode())
        if self.dies_in_function:
            os.kill(os.getpid(), signal.SIGKILL)
        return json.loads(reply)

    def guard(self):
        client = indoubt.Client(self.indoubt_url, self.indoubt_token)
        return client, client.write(self.action)(self.send)

    def save_answer(self, text):
        (self.folder / "answer.json").write_text(text)


def finish(process):
    process.join(PATIENCE_SECONDS)
    if process.is_alive():
        process.kill()
        process.join()
        raise AssertionError("the agent did not end")
    return process.exitcode


def _enter(trial, entry_point):
    getattr(importlib.import_module(f"trials.{trial.framework}_agent"), entry_point)(trial)
