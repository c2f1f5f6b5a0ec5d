"""The official Python client, with a bearer token, in each era. It prints what it got."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def ask(url: str, token: str, mode: str) -> list[object]:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    async with http, Client(streamable_http_client(url, http_client=http), mode=mode) as client:
        await client.list_tools()
        result = await client.call_tool("run_query", {"sql": "SELECT 7", "format": "json"})
        return [client.protocol_version, result.structured_content["rows"]]


print(json.dumps([asyncio.run(ask(sys.argv[1], sys.argv[2], mode)) for mode in ("legacy", "auto")]))
