"""A light MCP client for HTTP servers: one kept connection, and no parsing of replies."""

import asyncio
import json
import time


class Caller:
    def __init__(self, port: int, token: str, tool: str) -> None:
        self._port, self._tool = port, tool
        self._head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            "MCP-Protocol-Version: 2025-06-18\r\n"
        )
        self._stream: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def query(self, sql: str) -> tuple[float, str]:
        """Returns the seconds that it took, and the reply's body."""
        if self._stream is None:
            self._stream = await asyncio.open_connection("127.0.0.1", self._port, limit=1 << 24)
        reader, writer = self._stream
        call = {"name": self._tool, "arguments": {"sql": sql}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        sent = time.perf_counter()
        writer.write(f"{self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        if "content-length: " in head:
            reply = await reader.readexactly(int(head.split("content-length: ")[1].split("\r")[0]))
        else:
            reply = b""
            while size := int(await reader.readline(), 16):
                reply += (await reader.readexactly(size + 2))[:-2]
            await reader.readline()
        if not head.startswith("http/1.1 200"):
            raise RuntimeError(f"{head}{reply.decode()}")
        return time.perf_counter() - sent, reply.decode()

    def close(self) -> None:
        if self._stream:
            self._stream[1].close()
