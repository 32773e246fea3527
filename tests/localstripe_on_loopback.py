"""Serves localstripe from memory on a free loopback port, and prints that port.

Its own command would listen on every interface and save its state to disk.
"""

import socket

from aiohttp import web
from localstripe import resources, server


def keep_in_memory(_store: object) -> None:
    pass


resources.Store.dump_to_disk = keep_in_memory
listener: socket.socket = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(server.app, sock=listener, print=None, access_log=None)
