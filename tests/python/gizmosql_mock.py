"""A Flight SQL server on real DuckDB that behaves as GizmoSQL 1.36 does, faults included.

It listens on loopback and prints its ports. Each line of standard input is then a command, answered with
a line of JSON: `log`, `busy`, `sessions`, `evict`, `kill`, `restart`, `rekey`, `lose-writes`, `approve`,
or `split URI`. With `--other` it is a server of another make instead, as arrow-go's are.
"""

import argparse
import base64
import json
import re
import ssl
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NoReturn

import duckdb
import flight_wire as wire
import grpc
import pyarrow as pa
import trustme
from grpc import ServicerContext as Context
from grpc import StatusCode as Code

USERS = {"agent": "hunter2", "token": "sso-secret"}
BEARER = "static-secret"
UNTYPED = "Unexpected error in RPC handling"
# The commonest places in which a placeholder gets no type, or two.
NO_TYPE = r"(\|\||\*|SELECT)\s*(\?|\$\d)|(\?|\$\d+)\s*(\|\||IS\b)|LIMIT\s+CAST\(\$"

# The metadata calls of `--other`. Keys come in the order that the specification gives.
METADATA = {
    "CommandGetTables": "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables",
    "CommandGetImportedKeys": """
        SELECT database_name, schema_name, referenced_table, unnest(referenced_column_names),
            database_name, schema_name, table_name, unnest(constraint_column_names),
            generate_subscripts(constraint_column_names, 1) AS place, constraint_name
        FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'
        ORDER BY referenced_table, place, if(place = 1, constraint_index, -constraint_index)""",
}


def with_leftovers() -> pa.RecordBatch:
    """One row, whose buffers hold `hunter2` where no cell shows it."""
    null, secret = pa.py_buffer(b"\0"), pa.py_buffer(b"hunter2\0")
    texts = ["seen, and too long to be inline", "hunter2, and too long to be inline"]
    return pa.record_batch(
        {
            "number": pa.Array.from_buffers(pa.int64(), 1, [null, secret]),
            "text": pa.Array.from_buffers(pa.string(), 1, [null, pa.array([0, 7], pa.int32()).buffers()[1], secret]),
            "member": pa.StructArray.from_arrays([pa.array(["hunter2"])], ["a"], mask=pa.array([True])),
            "items": pa.ListArray.from_arrays([0, 1], ["hunter2"], mask=pa.array([True])),
            "view": pa.array(texts, pa.string_view())[:1],
            "coded": pa.array(texts).dictionary_encode()[:1],
        }
    )


LEFTOVERS = with_leftovers()


@dataclass
class Session:
    db: duckdb.DuckDBPyConnection
    timeout: float = 0
    executing: bool = False
    # Held while DuckDB works for the session.
    turn: threading.Lock = field(default_factory=threading.Lock)
    # From when a statement arrives until its rows start. Only then is a cancel taken.
    can_cancel: bool = False
    # For each handle, its SQL and bound values.
    prepared: dict[bytes, tuple[str, list[Any]]] = field(default_factory=dict)


class Mock:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        self.db.execute(f"CREATE MACRO gizmosql_version() AS '{options.version}'; {options.init}")
        self.db.execute(
            "CREATE MACRO gizmosql_settings() AS TABLE SELECT 'gizmosql.query_timeout' AS name, '0' AS value"
        )
        self.sessions: dict[str, Session] = {}
        # One that is closed can still be running its statement.
        self.opened: list[Session] = []
        # Why each token that was given out no longer works, if it does not.
        self.tokens: dict[str, tuple[Code, str] | None] = {BEARER: None} if options.other else {}
        self.log: list[str] = []
        self.lose_writes = False
        self.approved = False
        self.split: str | None = None

    def command(self, name: str, argument: str) -> object:
        failures = {
            "restart": (Code.UNAUTHENTICATED, "Session not associated with this server instance"),
            "rekey": (Code.INVALID_ARGUMENT, "Token verification failed with error: invalid signature"),
            "kill": (Code.INVALID_ARGUMENT, "Your session has been killed. Please re-connect."),
        }
        if name in failures:
            self.tokens = dict.fromkeys(self.tokens, failures[name])
        if name in [*failures, "evict"]:
            self.sessions.clear()
        self.lose_writes = name == "lose-writes"
        self.approved |= name == "approve"
        self.split = argument if name == "split" else self.split
        if name == "busy":
            return sum(session.executing for session in self.opened)
        if name == "sessions":
            return len(self.sessions)
        log, self.log = self.log, []
        return log

    def token(self, context: Context) -> str:
        headers = dict(context.invocation_metadata())
        self.log += [f"header {value}" for name, value in headers.items() if name == "x-team"]
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if not token:
            context.abort(Code.UNKNOWN, "Invalid Authorization Header type!")
        if self.options.other and token != BEARER and headers.get("cookie") != f"node={token}":
            context.abort(Code.UNAUTHENTICATED, f"Invalid cookie {headers.get('cookie')}")
        unknown = (Code.INVALID_ARGUMENT, f"Token verification failed with error: {token}")
        if failure := self.tokens.get(token, unknown):
            context.abort(*failure)
        return token

    def session(self, context: Context) -> Session:
        """After an eviction the old token silently gets a new session."""
        token = self.token(context)
        if token not in self.sessions:
            self.sessions[token] = Session(self.db.cursor())
            self.opened.append(self.sessions[token])
        return self.sessions[token]

    @contextmanager
    def executing(self, session: Session, sql: str, context: Context) -> Iterator[None]:
        self.log.append(sql)
        timer = threading.Timer(session.timeout, session.db.interrupt)
        if session.timeout and self.options.enforce_timeout:
            timer.start()
        session.can_cancel = True
        session.turn.acquire()
        session.executing = True
        try:
            yield
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
            context.abort(Code.INVALID_ARGUMENT, f"Can't prepare statement: '{sql}' - Error: {error}")
        except duckdb.Error as error:
            if timer.finished.is_set():
                context.abort(Code.UNKNOWN, f"Query execution timed out after {session.timeout} seconds")
            context.abort(Code.UNKNOWN, f"An execution error has occurred: {error}")
        finally:
            session.executing = session.can_cancel = False
            session.turn.release()
            timer.cancel()

    def streaming(self, session: Session, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        """No timeout holds here, and dropping the call does not stop a batch that is being made."""
        while True:
            with session.turn:
                session.executing = True
                try:
                    batch = reader.read_next_batch()
                except StopIteration:
                    return
                finally:
                    session.executing = False
            yield batch

    def statement(self, session: Session, name: str, body: dict[int, bytes], context: Context) -> tuple[str, list[Any]]:
        if "Prepared" not in name:
            return body[1].decode(), []
        return session.prepared.get(body[1]) or context.abort(Code.NOT_FOUND, "Prepared statement not found")

    def handshake(self, _: Iterator[bytes], context: Context) -> Iterator[bytes]:
        basic = dict(context.invocation_metadata()).get("authorization", "").removeprefix("Basic ")
        user, _, password = base64.b64decode(basic).decode().partition(":")
        if USERS.get(user) != password:
            context.abort(Code.UNAUTHENTICATED, f"Invalid credentials: {password} in {basic}")
        token = str(uuid.uuid4())
        self.tokens[token] = None
        self.log.append(f"handshake {user}")
        if self.options.other:
            cookies = [f"node={token}; Path=/", "old=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "gone=1; Max-Age=0"]
            context.send_initial_metadata([("set-cookie", cookie) for cookie in cookies])
            context.set_trailing_metadata([("authorization", f"Bearer {token}")])
        else:
            context.send_initial_metadata([("authorization", f"Bearer {token}")])
        return iter([])

    def get_flight_info(self, descriptor: bytes, context: Context) -> bytes:
        """Runs only a PIVOT. With `split`, a second endpoint repeats the result from another location."""
        command = wire.fields(descriptor)[2]
        name, body = wire.unpack(command)
        session = self.session(context)
        if "Prepared" in name:
            self.statement(session, name, body, context)
        elif name == "CommandStatementQuery" and body[1].startswith(b"PIVOT"):
            with self.executing(session, body[1].decode(), context):
                session.db.execute(body[1].decode())
        session.can_cancel = True
        with session.turn:
            pass
        ticket = wire.field(1, wire.field(1, command))
        elsewhere = [ticket + wire.field(2, wire.field(1, self.split.encode()))] if self.split else []
        return b"".join(wire.field(3, endpoint) for endpoint in [ticket, *elsewhere])

    def do_get(self, ticket: bytes, context: Context) -> Iterator[bytes]:
        session = self.session(context)
        name, body = wire.unpack(wire.fields(ticket)[1])
        if name == "CommandGetSqlInfo" and not self.options.other:
            values = pa.array(["gizmosql", f"duckdb v{duckdb.__version__}"])
            union = pa.UnionArray.from_dense(pa.array([0, 0], pa.int8()), pa.array([0, 1], pa.int32()), [values])
            info = pa.record_batch({"info_name": pa.array([0, 1], pa.uint32()), "value": union})
            return wire.to_flight_data(info.schema, [info])
        if name in METADATA and self.options.other:
            body[1] = METADATA[name].encode()
        elif "Query" not in name:
            context.abort(Code.UNIMPLEMENTED, name)
        sql, values = self.statement(session, name, body, context)
        with self.executing(session, sql, context):
            # Only a relation streams: `execute` would hold every row.
            is_read = session.db.extract_statements(sql)[0].type == duckdb.StatementType.SELECT
            result = session.db.sql(sql) if is_read and not values else session.db.execute(sql, values)
            reader = result.to_arrow_reader(2048)
        if sql.startswith("SELECT 'leftovers'"):
            return wire.to_flight_data(LEFTOVERS.schema, [LEFTOVERS])
        return wire.to_flight_data(reader.schema, self.streaming(session, reader))

    def do_put(self, stream: Iterator[bytes], context: Context) -> Iterator[bytes]:
        session, messages = self.session(context), [wire.fields(message) for message in stream]
        name, body = wire.unpack(wire.fields(messages[0][1])[2])
        sql, values = self.statement(session, name, body, context)
        if "Prepared" in name and 2 in messages[0]:
            values = [self.bound(column[0], context) for column in wire.from_flight_data(messages).columns]
            session.prepared[body[1]] = (sql, values)
        if "Update" not in name:
            return iter([])
        if sql.startswith("SET gizmosql.query_timeout"):
            self.log.append(sql)
            session.timeout, count = float(sql.split("=")[1]), 0
        else:
            with self.executing(session, sql, context):
                rows = session.db.execute(sql, values).fetchmany(2048)
            # It cannot tell a count from a row that RETURNING gave.
            is_count = len(rows) == 1 and len(rows[0]) == 1 and isinstance(rows[0][0], int)
            count = rows[0][0] if is_count else len(rows)
        if self.lose_writes and sql.startswith("INSERT"):
            context.abort(Code.UNAVAILABLE, "Socket closed")
        return iter([wire.field(1, b"\x08" + wire.varint(count) if count else b"")])

    def bound(self, value: pa.Scalar, context: Context) -> object:
        if self.options.version >= "v1.38.1":
            return value.as_py()
        try:
            return value.cast(pa.string()).as_py() if value.is_valid else "null"
        except pa.ArrowInvalid:
            context.abort(Code.UNKNOWN, UNTYPED)

    def do_action(self, action: bytes, context: Context) -> Iterator[bytes]:
        name, body = wire.fields(action)[1].decode(), wire.fields(action).get(2, b"")
        if name == "GetSessionOptions" and self.token(context) not in self.sessions:
            context.abort(Code.UNAUTHENTICATED, "Session not found")
        session = self.session(context)
        if name == "CreatePreparedStatement":
            handle, sql = uuid.uuid4().bytes, wire.unpack(body)[1][1].decode()
            with self.executing(session, "", context):
                # SQL's PREPARE takes fewer statements than DuckDB's own call does.
                if session.db.extract_statements(sql)[0].type == duckdb.StatementType.SELECT:
                    session.db.execute(f"PREPARE checked AS {sql}")
            if re.search(NO_TYPE, sql):
                context.abort(Code.UNKNOWN, UNTYPED)
            session.prepared[handle] = (sql, [])
            return iter([wire.field(1, wire.pack("ActionCreatePreparedStatementResult", wire.field(1, handle)))])
        if name == "ClosePreparedStatement":
            session.prepared.pop(wire.unpack(body)[1][1], None)
        elif name in ["CancelFlightInfo", "CancelQuery"]:
            self.log.append(name)
            info = wire.unpack(body)[1].get(1, b"") if name == "CancelQuery" else wire.fields(body).get(1, b"")
            if not info:
                context.abort(Code.INVALID_ARGUMENT, "Client sent UNKNOWN descriptor type")
            if not session.can_cancel:
                context.abort(Code.INVALID_ARGUMENT, "No active SQL statement to cancel.")
            session.db.interrupt()
        elif name == "CloseSession":
            del self.sessions[self.token(context)]
        return iter([])


def serve_sso(mock: Mock, certificate: trustme.LeafCert | None) -> int:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            done = {"status": "complete", "token": USERS["token"]} if mock.approved else {"status": "pending"}
            started = {"session_uuid": "a-b", "auth_url": "https://localhost/authorize?state=1"}
            replies = {"/oauth/initiate": started, "/oauth/token/a-b": done}
            mock.log.append(self.path)
            body = json.dumps(replies.get(self.path, {"status": "not_found"})).encode()
            self.send_response(200 if self.path in replies else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(tls)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def credentials(require_client: bool) -> tuple[grpc.ServerCredentials, trustme.LeafCert]:
    """Writes ca.pem, client.pem and client.key."""
    authority = trustme.CA()
    own, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.test")
    authority.cert_pem.write_to_path("ca.pem")
    client.cert_chain_pems[0].write_to_path("client.pem")
    client.private_key_pem.write_to_path("client.key")
    pair = (own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())
    return grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), require_client), own


def main() -> NoReturn:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", default="", help="SQL to run first")
    parser.add_argument("--version", default="v1.36.0")
    parser.add_argument("--port", default="0")
    parser.add_argument("--tls", choices=["server", "mutual"])
    parser.add_argument("--enforce-timeout", action="store_true")
    parser.add_argument("--other", action="store_true")
    mock = Mock(options := parser.parse_args())

    handlers: dict[str, Callable[..., Any]] = {
        "Handshake": grpc.stream_stream_rpc_method_handler(mock.handshake),
        "GetFlightInfo": grpc.unary_unary_rpc_method_handler(mock.get_flight_info),
        "DoGet": grpc.unary_stream_rpc_method_handler(mock.do_get),
        "DoPut": grpc.stream_stream_rpc_method_handler(mock.do_put),
        "DoAction": grpc.unary_stream_rpc_method_handler(mock.do_action),
    }
    service = grpc.method_handlers_generic_handler("arrow.flight.protocol.FlightService", handlers)
    server = grpc.server(ThreadPoolExecutor(16), [service])
    tls, certificate = credentials(options.tls == "mutual") if options.tls else (None, None)
    addresses = [f"127.0.0.1:{options.port}", "127.0.0.1:0"]
    port, other = (server.add_secure_port(at, tls) if tls else server.add_insecure_port(at) for at in addresses)
    server.start()
    print(json.dumps({"port": port, "other": other, "oauth": serve_sso(mock, certificate)}), flush=True)
    for line in sys.stdin:
        name, _, argument = line.strip().partition(" ")
        print(json.dumps(mock.command(name, argument)), flush=True)
    sys.exit()


if __name__ == "__main__":
    main()
