"""Loopback ports for the servers that a benchmark starts."""

import socket
import subprocess
import time
from contextlib import suppress
from typing import AnyStr


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def wait_until_listening(server: subprocess.Popen[AnyStr], port: int) -> None:
    while server.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"{server.args!r} ended")
