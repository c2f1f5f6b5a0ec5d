"""A light MCP client for stdio servers, which keeps its own work out of the timings."""

import json
import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Server:
    """How to start a server and send it SQL."""

    name: str
    command: list[str]
    tool: str
    argument: str = "sql"
    other_arguments: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    # What this server's SQL has in place of each {name} in a query.
    tables: dict[str, str] = field(default_factory=dict)


def resident_mib(pid: int) -> float:
    """The resident memory of a process and its children. Linux only."""
    pending, kib = [str(pid)], 0
    while pending:
        process = Path("/proc", pending.pop())
        status = (process / "status").read_text().splitlines()
        kib += sum(int(line.split()[1]) for line in status if line.startswith("VmRSS:"))
        for children in process.glob("task/*/children"):
            pending += children.read_text().split()
    return kib / 1024


class Session:
    """A running server that has completed the handshake."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            server.command,
            env=os.environ | server.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=1 << 20,
        )
        self.pid = self._process.pid
        self._last_id = 0
        client = {"name": "bench", "version": "1"}
        _, _, self.greeting = self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def query(self, sql: str) -> tuple[float, float, str]:
        """Returns when the request was sent, when its reply was read, and the reply's text."""
        arguments = {self.server.argument: sql.format(**self.server.tables)} | self.server.other_arguments
        return self.call(self.server.tool, arguments)

    def call(self, tool: str, arguments: Mapping[str, object]) -> tuple[float, float, str]:
        sent, answered, result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "\n".join(block.get("text", "") for block in result["content"]) or json.dumps(
            result["structuredContent"]
        )
        if result.get("isError"):
            raise RuntimeError(f"{self.server.name} failed on {arguments}: {text}")
        return sent, answered, text

    def resident_mib(self) -> float:
        return resident_mib(self._process.pid)

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def _send(self, line: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(line)
        self._process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> tuple[float, float, Any]:
        assert self._process.stdout
        self._last_id += 1
        request = json.dumps({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}).encode()
        sent = time.perf_counter()
        self._send(request + b"\n")
        while line := self._process.stdout.readline():
            answered = time.perf_counter()
            reply = json.loads(line)
            if reply.get("id") == self._last_id:
                if "error" in reply:
                    raise RuntimeError(f"{self.server.name}: {reply['error']}")
                return sent, answered, reply["result"]
        raise RuntimeError(f"{self.server.name} ended without answering {method}")
