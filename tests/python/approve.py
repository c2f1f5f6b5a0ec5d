"""The official Python client, on a URL or a command. In each era it declines a write, and then approves it."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def write_twice(target: str, arguments: list[str], mode: str) -> list[object]:
    answers = [ElicitResult(action="decline"), ElicitResult(action="accept", content={"approve": True})]

    async def answer(_context: object, _question: object) -> ElicitResult:
        return answers.pop(0)

    http = httpx2.AsyncClient(trust_env=False)
    if target.startswith("http"):
        transport = streamable_http_client(target, http_client=http)
    else:
        transport = stdio_client(StdioServerParameters(command=target, args=arguments))
    async with http, Client(transport, mode=mode, elicitation_callback=answer) as client:
        insert = {"sql": "INSERT INTO note VALUES (4)"}
        results = [await client.call_tool("execute_statement", insert) for _ in range(2)]
        return [client.protocol_version, *(result.content[0].text for result in results)]


print(json.dumps([asyncio.run(write_twice(sys.argv[1], sys.argv[2:], mode)) for mode in ("legacy", "auto")]))
