"""Puts the HTTP transport under load on loopback, with tokens of a real OpenID provider, and prints a Markdown table."""

import asyncio
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from client import resident_mib
from http_client import Caller
from ports import free_port, wait_until_listening

CALLERS, ROWS, PASSES = 200, 100_000, 5
CONNECTIONS, ROUNDS, ROUND_SECONDS = 8, 3, 4
SLOW = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
BENCH = Path(os.environ["BENCH"])
FLIGHTS = BENCH / "data/flights.db"


class Rig:
    """A provider, and the servers that are started beside it."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (self.directory / "node_modules").symlink_to(BENCH / "../tests/node_modules")
        shutil.copy("tests/node/provider.ts", self.directory)
        self._provider = self._start([str(BENCH / "../tests/bin/node"), "provider.ts"], {})
        self._issuer = self._hear()

    def token(self, user: int) -> str:
        assert self._provider.stdin
        claims = {"aud": "bench", "sub": f"user{user}", "tenant": user}
        print(json.dumps({"mint": claims}), file=self._provider.stdin, flush=True)
        return self._hear()

    def sqlmoat(self, *arguments: str) -> tuple[int, int]:
        oauth = f"--oauth-issuer {self._issuer} --oauth-audience bench --public-url http://localhost/mcp"
        options = f"--transport http {oauth} --oauth-allow-insecure --requests-per-second 1000000"
        return self.serve([os.environ["SQLMOAT"], *options.split(), *arguments], {})

    def serve(self, command: list[str], env: dict[str, str]) -> tuple[int, int]:
        """Returns the server's port and process id."""
        port = free_port()
        process = self._start([*command, "--port", str(port)], env, subprocess.DEVNULL)
        wait_until_listening(process, port)
        return port, process.pid

    def _start(self, command: list[str], env: dict[str, str], output: int = subprocess.PIPE) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            command,
            cwd=self.directory,
            env=os.environ | env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(process.kill)
        return process

    def _hear(self) -> str:
        assert self._provider.stdout
        return str(json.loads(self._provider.stdout.readline()))


async def tenants(rig: Rig) -> dict[str, str]:
    """Each caller asks about rows of which only one is its own."""
    with sqlite3.connect(rig.directory / "t.db") as db:
        db.execute("CREATE TABLE orders(id INTEGER PRIMARY KEY, tenant INTEGER, secret TEXT)")
        db.executemany("INSERT INTO orders VALUES (?, ?, ?)", ((n, n % CALLERS, f"s{n}") for n in range(ROWS)))
    (rig.directory / "s.toml").write_text("connections.t = { url = 't.db', rows.orders = 'tenant = $claims.tenant' }")
    port, pid = rig.sqlmoat("--config", "s.toml")
    memory, wrong = [], 0

    async def work(user: int, caller: Caller) -> None:
        nonlocal wrong
        for start in [*range(0, ROWS, CALLERS)] * PASSES:
            _, reply = await caller.query(f"SELECT secret FROM orders WHERE id >= {start} AND id < {start + CALLERS}")
            wrong += f"|-|\\n|s{start + user}|\\n\\n1 row" not in reply
            if user == 0:
                memory.append(resident_mib(pid))
        caller.close()

    callers = [Caller(port, rig.token(user), "run_query") for user in range(CALLERS)]
    await asyncio.gather(*(work(user, caller) for user, caller in enumerate(callers)))
    marks = [ROWS // 10, ROWS, ROWS * PASSES]
    sizes = " / ".join(f"{memory[calls // CALLERS - 1]:.0f}" for calls in marks)
    return {
        f"Wrong or crossed answers in {marks[-1]:,} calls by {CALLERS} tenants": str(wrong),
        f"Memory after {' / '.join(f'{calls:,}' for calls in marks)} of them (MiB)": sizes,
    }


async def flood(rig: Rig) -> dict[str, str]:
    port, _ = rig.sqlmoat(str(FLIGHTS), "--timeout", "2")

    async def slow_queries(caller: Caller) -> None:
        try:
            while True:
                await caller.query(SLOW)
        finally:
            caller.close()

    flooding = [asyncio.create_task(slow_queries(Caller(port, rig.token(0), "run_query"))) for _ in range(64)]
    other, times = Caller(port, rig.token(1), "run_query"), []
    for number in range(1, 2001):
        await asyncio.sleep(0.003)
        seconds, reply = await other.query(f"SELECT id FROM flights WHERE id = {number}")
        assert f"|{number}|" in reply, reply
        times.append(seconds * 1000)
    for task in flooding:
        task.cancel()
    figures = f"{statistics.median(times):.1f} / {statistics.quantiles(times, n=100)[98]:.1f}"
    return {"A lookup while another caller keeps 64 endless queries open: median / 99th percentile (ms)": figures}


async def throughput(rig: Rig) -> dict[str, str]:
    toolbox = [str(BENCH / "toolbox"), "--prebuilt", "sqlite", "--disable-version-check", "--address", "127.0.0.1"]
    servers = {
        "sqlmoat": (rig.sqlmoat(str(FLIGHTS))[0], "run_query"),
        "Toolbox": (rig.serve(toolbox, {"SQLITE_DATABASE": str(FLIGHTS)})[0], "execute_sql"),
    }
    chance, rates = random.Random(1), {name: list[float]() for name in servers}

    async def work(caller: Caller) -> int:
        calls, end = 0, time.perf_counter() + ROUND_SECONDS
        while time.perf_counter() < end:
            first = chance.randrange(100_000, 300_000)
            _, reply = await caller.query(f"SELECT * FROM flights WHERE id >= {first} LIMIT 100")
            assert str(first + 99) in reply, reply
            calls += 1
        caller.close()
        return calls

    for _ in range(ROUNDS):
        for name, (port, tool) in servers.items():
            callers = [Caller(port, rig.token(user), tool) for user in range(CONNECTIONS)]
            rates[name].append(sum(await asyncio.gather(*map(work, callers))) / ROUND_SECONDS)
    ours, theirs = (statistics.median(rates[name]) for name in servers)
    return {"100-row calls a second: sqlmoat / Toolbox": f"{ours:,.0f} / {theirs:,.0f}, {ours / theirs:.1f}x"}


def main() -> None:
    print("| | |\n| --- | --- |")
    for run in (tenants, flood, throughput):
        with ExitStack() as stack:
            for title, figure in asyncio.run(run(Rig(stack))).items():
                print(f"| {title} | {figure} |")


if __name__ == "__main__":
    main()
