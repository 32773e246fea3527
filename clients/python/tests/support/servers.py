"""Small HTTP servers that stand in for the outside world."""

import contextlib
import http.client
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .waiting import PATIENCE_SECONDS


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


class Server:
    """A subclass's `answer` returns a status and a body, or None to hang up without a reply."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = owner.answer(Request(self.command, self.path, self.headers, body))
                if reply is None:
                    return
                status, content = reply
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                with contextlib.suppress(ConnectionError):  # The client has closed its long poll.
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, request):
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Remote(Server):
    """Applies every request, and keeps its own record of them."""

    def __init__(self):
        super().__init__()
        self.effects = []

    def answer(self, request):
        self.effects.append(request.body.decode())
        return 200, {"id": f"m{len(self.effects)}"}


class Proxy(Server):
    """Passes each request on. `alter(request, reply)` returns what the client gets, where None drops the reply."""

    def __init__(self, upstream_url, alter=lambda request, reply: reply):
        super().__init__()
        self.upstream_url = upstream_url
        self.alter = alter
        self.requests = []

    def answer(self, request):
        self.requests.append(request)
        try:
            reply = send(self.upstream_url, request.method, request.path, request.body, request.headers)
        except OSError:
            return None  # A test has stopped the server.
        return self.alter(request, reply)


def drop_first_reply(matches):
    dropped = []

    def alter(request, reply):
        if dropped or not matches(request):
            return reply
        dropped.append(request)
        return None

    return alter


def send(url, method, path, body, headers=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_SECONDS)
    try:
        connection.request(method, path, body, dict(headers or {}))
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
