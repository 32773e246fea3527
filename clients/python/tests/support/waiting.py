"""Tests wait on conditions. The limit is only there to end a test that has failed."""

import socket
import time

PATIENCE_SECONDS = 120


def until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def until_listening(process, port):
    def is_listening():
        assert process.poll() is None, f"{process.args} has exited"
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    until(is_listening, f"{process.args} to listen")
