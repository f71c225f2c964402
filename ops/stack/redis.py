"""Redis, from Debian. It saves nothing, so a restart also flushes it."""

import socket
from contextlib import suppress
from pathlib import Path

from ops.stack.install import program
from ops.stack.server import HOST, Server


class Redis(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"redis://{HOST}:{self.port}/0"
        executable = program("redis-server", "redis-server")
        self.command = [executable, "--bind", HOST, "--port", str(self.port), "--save", ""]

    def is_ready(self) -> bool:
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=5) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")
        return False
