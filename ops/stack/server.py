"""A child process that can be stopped, frozen and restarted, and that never outlives its parent."""

import os
import re
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
START_S = 240
_handed_out: set[int] = set()


def free_port() -> int:
    """From below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = 12000 + secrets.randbelow(20000)
        with suppress(OSError), socket.create_server((HOST, port)):
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def http_status(port: int, path: str) -> int | None:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()


class Server:
    """Constructing one installs it. `with` starts it, and kills it at the end."""

    command: Sequence[str | Path]

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.cwd = self.folder
        self.log = self.folder / "server.log"
        self.port = free_port()
        self.environment: dict[str, str] = {}
        self.process: subprocess.Popen[bytes] | None = None

    def is_ready(self) -> bool:
        raise NotImplementedError

    def start(self, wait: bool = True) -> None:
        """After a stop, it comes back with the same ports and data."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.cwd,
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        # Its input closes however we end, SIGKILL included. It is outside the group, so it never freezes.
        self._reaper = subprocess.Popen(
            ["sh", "-c", f"read _; kill -KILL -{self.process.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_S
        while not self.is_ready():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{type(self).__name__} did not start. Its log ends:\n{self.log_tail()}")
            time.sleep(0.1)

    def log_tail(self) -> str:
        return re.sub(r"([ -])\1{3,}", r"\1", self.log.read_text(errors="replace"))[
            -4000:
        ]  # Triton pads tables.

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def stop(self, grace_s: float = 60) -> int | None:
        """SIGTERM, as an orchestrator would send it. Returns the exit status."""
        if self.process:
            self.thaw()
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_s)
        return self.kill()

    def kill(self) -> int | None:
        if not self.process:
            return None
        self._reaper.communicate()
        process, self.process = self.process, None
        return process.wait()

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _signal(self, number: int) -> None:
        if self.process and self.running:
            os.killpg(self.process.pid, number)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
