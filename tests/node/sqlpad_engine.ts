// Runs SQL for the SQLPad mock, and shapes its rows as SQLPad does. SQLite runs in a thread of this same file.

import { once } from "node:events";
import { DatabaseSync } from "node:sqlite";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import mysql from "mysql2/promise";
import pg from "pg";
import limiter from "sql-limiter";

// biome-ignore lint/suspicious/noExplicitAny: SQLPad's documents are free-form.
export type Json = Record<string, any>;

const idle: Worker[] = [];

/** Gives nothing for SQLite. */
export async function connect({ driver, host, port, database, username: user, password }: Json): Promise<Json | null> {
  const address = { host, port, database, user, password };
  if (driver === "mysql2") return mysql.createConnection({ ...address, supportBigNumbers: true, dateStrings: true });
  if (driver !== "postgres") return null;
  const client = new pg.Client(address);
  await client.connect();
  return client;
}

export async function run(connection: Json, sql: string, maxRows: number): Promise<Json[]> {
  const client = await connect(connection);
  if (client) {
    const limited = async () => client.query(limiter.limit(sql, ["limit", "fetch"], maxRows + 1));
    const answer = await limited().finally(() => client.end());
    return connection.driver === "postgres" ? answer.rows : answer[0];
  }
  const worker = idle.pop() ?? new Worker(new URL(import.meta.url));
  worker.postMessage([connection.filename, Boolean(connection.readonly), sql]);
  const [answer] = await once(worker, "message");
  idle.push(worker);
  if (typeof answer === "string") throw new Error(answer);
  const loosen = (value: unknown): unknown =>
    typeof value === "bigint" ? Number(value) : value instanceof Uint8Array ? Buffer.from(value) : value;
  return answer.map((row: Json) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, loosen(value)])));
}

function datatype(value: unknown): string | null {
  if (value === null || value === undefined) return null;
  if (value instanceof Date) return "datetime";
  return typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value) ? "number" : typeof value;
}

export function columnsOf(rows: Json[]): Json[] {
  return Object.keys(rows[0] ?? {}).map((name) => {
    const values = rows.map((row) => row[name]).filter((value) => value !== null);
    const numbers = datatype(values[0]) === "number" ? values.map(Number) : [];
    const [max, min] = [Math.max, Math.min].map((pick) => (numbers.length ? pick(...numbers) : null));
    return { datatype: datatype(values[0]), max, min, maxValueLength: 0, maxLineLength: 0, name };
  });
}

export async function schemaOf(connection: Json): Promise<Json> {
  const sql =
    connection.driver === "postgres"
      ? `SELECT table_schema AS s, table_name AS t, column_name AS name, NULL AS description, udt_name AS "dataType"
         FROM information_schema.columns WHERE table_schema !~ '^(pg_|information_)' AND data_type <> 'ARRAY'
         AND table_name NOT IN (SELECT relname FROM pg_class WHERE relkind = 'p') ORDER BY 1, 2, ordinal_position`
      : `SELECT 'main' AS s, m.name AS t, c.name, c.type AS dataType FROM sqlite_master m, pragma_table_info(m.name) c`;
  const rows = await run(connection, sql, 1e6);
  if (connection.driver === "sqlite" && rows.some((row) => /\W/.test(row.t))) throw new Error("syntax error");
  const grouped = (all: Json[], key: string): [string, Json[]][] => [...Map.groupBy(all, (row) => row[key])];
  const table = ([name, columns]: [string, Json[]]): Json => ({
    name,
    columns: columns.map(({ s, t, ...rest }) => rest),
  });
  const schemas = grouped(rows, "s").map(([name, own]) => ({ name, tables: grouped(own, "t").map(table) }));
  if (connection.driver === "crate") return { tables: schemas[0].tables };
  return rows.length ? { schemas } : {};
}

if (!isMainThread) {
  parentPort?.on("message", ([filename, readOnly, sql]: [string, boolean, string]) => {
    try {
      using db = new DatabaseSync(filename, { readOnly, readBigInts: true, enableDoubleQuotedStringLiterals: true });
      db.function("pause", (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(millis)));
      parentPort?.postMessage(db.prepare(sql).all());
    } catch (error) {
      const { errcode, message } = error as Json;
      parentPort?.postMessage(
        errcode ? `SQLITE_${errcode === 14 ? "CANTOPEN" : "ERROR"}: ${message}` : "String expected",
      );
    }
  });
}
