"""Follows each five-minute page: its commands, its program, and one approval."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support.home import Home, clean_environment
from support.openai_stub import ScriptedOpenAI
from support.waiting import PATIENCE_SECONDS

PAGES = Path(__file__).parents[3] / "docs" / "get-started"


def first_block(page, language):
    found = re.search(rf"^ *```{language}\n(.*?)^ *```$", (PAGES / page).read_text(), re.DOTALL | re.MULTILINE)
    return textwrap.dedent(found[1])


@pytest.fixture
def set_up_home(tmp_path):
    """Runs a page's commands. The last one starts the server, which here needs a port of its own."""
    home = Home(tmp_path / "home")

    def set_up(page):
        *commands, serve = first_block(page, "sh").splitlines()
        assert serve == "indoubt serve &"
        programs = tmp_path / "bin"
        programs.mkdir()
        (programs / "indoubt").symlink_to(home.program)
        settings = {"INDOUBT_HOME": str(home.folder), "PATH": f"{programs}:{os.environ['PATH']}", "USER": "alice"}
        script = "\n".join([*commands, 'echo "$INDOUBT_TOKEN"'])
        output = subprocess.check_output(["sh", "-ec", script], env=clean_environment() | settings, text=True)
        home.token = output.splitlines()[-1]
        home.start()
        return home

    yield set_up
    home.stop()


@pytest.mark.parametrize("page", ["python.md", "langgraph.md", "openai-agents.md", "pydantic-ai.md", "temporal.md"])
def test_the_page_sends_one_mail_after_an_approval_and_none_on_a_second_run(page, set_up_home, tmp_path, request):
    home = set_up_home(page)
    (tmp_path / "agent.py").write_text(first_block(page, "python"))
    outbox = tmp_path / "outbox.txt"
    with ScriptedOpenAI() as model:
        environment = home.agent_environment() | {
            "OPENAI_API_KEY": "test",
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        if page == "temporal.md":
            environment["TEMPORAL_ADDRESS"] = request.getfixturevalue("temporal_address")
        command = [sys.executable, "agent.py"]
        agent = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            home.case("confirmation")
            assert not outbox.exists()
            home.approve()
            first = agent.communicate(timeout=PATIENCE_SECONDS)[0]
        finally:
            agent.kill()
        second = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=PATIENCE_SECONDS)

    assert agent.returncode == 0
    assert "delivered" in first
    assert "delivered" in second
    assert outbox.read_text() == "ade@example.com: Your kettle has shipped.\n"
