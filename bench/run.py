"""Times stdio MCP servers side by side, as a suite file describes them, and prints a Markdown table.

The servers take turns call by call, so that they share the machine's noise. Every answer is checked.
"""

import argparse
import os
import random
import re
import sqlite3
import statistics
import string
import time
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from client import Server, Session

SETTLE_SECONDS = 1.0

# For each measure and server, the samples.
Samples = dict[str, dict[str, list[float]]]


@dataclass(frozen=True)
class Workload:
    name: str
    # <n> is a number below `range`, new in each round, so that no answer can be cached.
    sql: str
    rounds: int
    range: int = 1
    # Whether each round starts a new server. With "first" this is its first query, timed from the spawn;
    # with "second" it follows the suite's first workload, and is timed alone.
    fresh: str | None = None
    # For a LIMIT with no order, which any rows satisfy: a word that is in every row.
    every_row_has: str | None = None


class Oracle:
    """Checks answers against SQLite, which holds the same data."""

    def __init__(self, database: str, tables: dict[str, str]) -> None:
        self._db = sqlite3.connect(f"file:{database}?mode=ro", uri=True)
        self._tables = tables

    def words(self, sql: str, every_row_has: str | None) -> Counter[str]:
        """What a right answer holds: its whole numbers and single words, which every format spells alike."""
        rows = self._db.execute(sql.format(**self._tables)).fetchall()
        if every_row_has:
            return Counter({every_row_has: len(rows)})
        values = (str(value) for row in rows for value in row if isinstance(value, int | str))
        return Counter(value for value in values if value.isalnum())


def checked_query(session: Session, sql: str, expected: Counter[str]) -> tuple[float, float]:
    sent, answered, text = session.query(sql)
    missing = expected - Counter(re.findall(r"\w+", text))
    if missing:
        raise RuntimeError(f"{session.server.name} gave no {missing} for {sql}: {text[-300:]}")
    return sent, answered


def measure(servers: list[Server], workloads: list[Workload], oracle: Oracle, seed: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    chance = random.Random(seed)
    opening = workloads[0].sql.replace("<n>", "1")
    lasting = {server.name: Session(server) for server in servers}
    for session in lasting.values():
        session.query(opening)
    time.sleep(SETTLE_SECONDS)
    for name, session in lasting.items():
        samples["Memory at rest, after one query (MiB)"][name].append(session.resident_mib())

    for workload in workloads:
        queries = [
            workload.sql.replace("<n>", str(chance.randrange(workload.range) + 1)) for _ in range(workload.rounds)
        ]
        # Worked out first, since a long pause between calls would find a server at rest.
        for sql, expected in [(sql, oracle.words(sql, workload.every_row_has)) for sql in queries]:
            for server in chance.sample(servers, len(servers)):
                session = Session(server) if workload.fresh else lasting[server.name]
                if workload.fresh == "second":
                    session.query(opening)
                sent, answered = checked_query(session, sql, expected)
                began = session.started if workload.fresh == "first" else sent
                samples[f"{workload.name} (ms)"][server.name].append((answered - began) * 1000)
                if workload.fresh:
                    session.close()

    time.sleep(SETTLE_SECONDS)
    for name, session in lasting.items():
        samples["Memory at rest, after all the queries (MiB)"][name].append(session.resident_mib())
        session.close()
    return samples


def table(names: list[str], samples: Samples) -> str:
    """Medians, and the first server's lead over the best of the others."""
    lines = [["", *names, "Lead"], ["---"] * (len(names) + 2)]
    for title, by_server in samples.items():
        ours, *theirs = medians = [statistics.median(by_server[name]) for name in names]
        figures = [f"{median:,.0f}" if median >= 100 else f"{median:#.3g}" for median in medians]
        lines.append([title, *figures, f"{min(theirs) / ours:.1f}x" if theirs else ""])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="a TOML file, in which $NAME stands for that variable")
    parser.add_argument("--servers", nargs="+", help="run only these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="this many of each workload, to check that a suite runs")
    options = parser.parse_args()

    suite = tomllib.loads(string.Template(options.suite.read_text()).substitute(os.environ))
    servers = [Server(name=name, **fields) for name, fields in suite["servers"].items()]
    servers = [server for server in servers if not options.servers or server.name in options.servers]
    workloads = [Workload(**fields) for fields in suite["workloads"]]
    workloads = [replace(workload, rounds=options.rounds or workload.rounds) for workload in workloads]
    samples = measure(servers, workloads, Oracle(**suite["oracle"]), options.seed)
    print(table([server.name for server in servers], samples))


if __name__ == "__main__":
    main()
