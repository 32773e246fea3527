"""A client for loopback, and a proxy that loses a write or its reply."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from .processes import PATIENCE_SECONDS

Object = dict[str, Any]


@dataclass
class Reply:
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def json(self) -> Object:
        assert self.status < 300, self
        return json.loads(self.body)


@dataclass
class Client:
    port: int
    headers: dict[str, str] = field(default_factory=dict)
    prefix: str = ""

    def send(self, method: str, path: str, body: bytes | None = None, kind: str | None = None) -> Reply:
        headers = self.headers | ({"Content-Type": kind} if kind else {})
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, self.prefix + path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.getheaders(), reply.read())

    def get(self, path: str) -> Object:
        return self.send("GET", path).json()

    def offer(self, path: str, body: Object, method: str = "POST") -> Reply:
        return self.send(method, path, json.dumps(body).encode(), "application/json")

    def post(self, path: str, body: Object) -> Object:
        return self.offer(path, body).json()


class Proxy(ThreadingHTTPServer):
    def __init__(self, service_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.service_port = service_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        # What happens to each of the next writes.
        self.losses: list[Literal["request", "reply"]] = []
        # The paths of the writes that reached the service.
        self.writes: list[str] = []
        # Reads with this in their path get 503.
        self.unreadable: str | None = None


class Relay(BaseHTTPRequestHandler):
    server: Proxy

    def relay(self) -> None:
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_write = self.command not in ("GET", "REPORT")
        loss = proxy.losses.pop(0) if is_write and proxy.losses else None
        if loss == "request":
            return
        if not is_write and proxy.unreadable and proxy.unreadable in self.path:
            return self.send_error(503)
        reply = Client(proxy.service_port, dict(self.headers)).send(self.command, self.path, body)
        if is_write:
            proxy.writes.append(self.path)
        if loss == "reply":
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() not in ("connection", "content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_REPORT = do_POST = do_PUT = do_DELETE = relay


@contextmanager
def proxy_to(port: int) -> Iterator[Proxy]:
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
