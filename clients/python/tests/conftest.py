import os
import subprocess

import pytest
from support.home import Home, clean_environment, program_named_by
from support.servers import Remote
from support.waiting import free_port, until

import indoubt


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - set(clean_environment()):
            if not name.startswith("INDOUBT_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.set_up()
    try:
        home.start()
        yield home
    finally:
        home.stop()


@pytest.fixture
def client(home):
    with indoubt.Client(home.url, home.token) as client:
        yield client


@pytest.fixture
def remote():
    with Remote() as remote:
        yield remote


@pytest.fixture(scope="session")
def temporal_address():
    program = program_named_by("INDOUBT_TEST_TEMPORAL")
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, env=clean_environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_up():
        assert server.poll() is None, "Temporal's server has exited"
        listing = [program, "workflow", "list", "--address", address]
        return subprocess.run(listing, env=clean_environment(), capture_output=True).returncode == 0

    try:
        until(is_up, "Temporal's server")
        yield address
    finally:
        server.kill()
        server.wait()
