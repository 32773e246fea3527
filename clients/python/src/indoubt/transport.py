"""HTTP requests to indoubt, over connections that are kept alive. It follows no redirect and uses no proxy."""

import contextlib
import http.client
import ipaddress
import os
import socket
import ssl
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from . import json_text
from .errors import Refused, Unreachable

_MOST_IDLE_CONNECTIONS = 16


class Transport:
    def __init__(self, url: str, token: str, ca_file: str | os.PathLike[str] | None, timeout_seconds: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("indoubt's URL must look like https://HOST or http://127.0.0.1:7878")
        if parts.scheme == "http" and not _is_loopback(parts.hostname):
            raise ValueError(f"the token would travel to {parts.hostname} unencrypted: use an https:// URL")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has characters that no token of indoubt has")
        self._host = parts.hostname
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._path_prefix = parts.path.rstrip("/")
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._timeout_seconds = timeout_seconds
        self._lock = threading.Lock()
        self._process_id = os.getpid()
        self._idle: list[http.client.HTTPConnection] = []
        self._busy: set[http.client.HTTPConnection] = set()
        self.closed = threading.Event()

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        wait_seconds: float = 0,
    ) -> Any:
        """Sends one request, once. `wait_seconds` is how long the server has been asked to hold its answer."""
        connection = self._take_connection()
        try:
            if connection.sock is None:
                connection.connect()  # This also sets TCP_NODELAY.
            connection.sock.settimeout(self._timeout_seconds + wait_seconds)
            connection.request(method, self._path_prefix + path, body, {**self._headers, **(headers or {})})
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            # After a restart of the server, the idle connections are dead as well.
            self._close_idle_connections()
            raise Unreachable(f"indoubt at {self._host}:{self._port} cannot be reached: {error}") from error
        except BaseException:
            connection.close()
            raise
        finally:
            self._return_connection(connection)
        return _read_answer(response.status, content)

    def close(self) -> None:
        """Closes every connection, which also ends the long polls of other threads."""
        self.closed.set()
        self._forget_parent_connections()
        self._close_idle_connections()
        with self._lock:
            sockets = [connection.sock for connection in self._busy]
        for busy_socket in sockets:
            if busy_socket is not None:
                with contextlib.suppress(OSError):
                    busy_socket.shutdown(socket.SHUT_RDWR)

    def _take_connection(self) -> http.client.HTTPConnection:
        if self.closed.is_set():
            raise Unreachable("The client of indoubt is closed.")
        self._forget_parent_connections()
        with self._lock:
            connection = self._idle.pop() if self._idle else self._new_connection()
            self._busy.add(connection)
        return connection

    def _new_connection(self) -> http.client.HTTPConnection:
        if self._tls is None:
            return http.client.HTTPConnection(self._host, self._port, timeout=self._timeout_seconds)
        return http.client.HTTPSConnection(self._host, self._port, timeout=self._timeout_seconds, context=self._tls)

    def _return_connection(self, connection: http.client.HTTPConnection) -> None:
        with self._lock:
            self._busy.discard(connection)
            if connection.sock is None or self.closed.is_set() or len(self._idle) >= _MOST_IDLE_CONNECTIONS:
                connection.close()
            else:
                self._idle.append(connection)

    def _close_idle_connections(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _forget_parent_connections(self) -> None:
        """After a fork, two processes on one socket could read each other's permits."""
        if self._process_id != os.getpid():
            self._lock = threading.Lock()
            self._idle = []
            self._busy = set()
            self._process_id = os.getpid()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_answer(status: int, content: bytes) -> Any:
    try:
        answer = json_text.loads(content or b"null")
    except ValueError:
        if status < 300:
            raise Unreachable("The answer is not JSON, so it does not come from indoubt.") from None
        answer = None
    if status < 300:
        return answer
    detail = answer.get("detail") if isinstance(answer, dict) else None
    raise Refused(str(detail or f"HTTP status {status}"), status)
