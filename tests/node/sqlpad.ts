// A mock for SQLPad 7.5's API, with its quirks and its own statement splitter, on real databases.
// Its argument is JSON: {connections, maxRows?, subpath?, ungranted?, noSecret?}. The tokens are "admin" and "editor".
// It prints its port, then answers each line of input with the requests since the last. A line such as
// {"fail": "POST /api/batches", "with": 502 | 302 | "silence" | "flood"} spoils the next request that starts so.
// {"save": query} saves one as a real user.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import limiter from "sql-limiter";
import { columnsOf, connect, type Json, run, schemaOf } from "./sqlpad_engine.ts";
import * as saved from "./sqlpad_queries.ts";
import { Refusal } from "./sqlpad_queries.ts";

const { connections, maxRows = 10000, subpath = "", ungranted = false, noSecret = false } = JSON.parse(process.argv[2]);
const person = { id: "person", name: null, email: "admin@example.test", ldapId: null, role: "admin" };
const users: Record<string, Json> = {
  "Bearer admin": { id: "admin-token", role: "admin", name: "admin-token" },
  "Bearer editor": { id: "editor-token", role: "editor", name: "editor-token" },
  "Basic person": person,
};
const batches: Json[] = [];
const [results, schemas] = [new Map<string, unknown[][]>(), new Map<string, Json>()];
const log: string[] = [];
let spoiled: Json = {};

function must<T>(value: T, status: number, title?: string): NonNullable<T> {
  if (!value) throw new Refusal(status, title);
  return value;
}

function shown(connection: Json): Json {
  const { id, name, driver, isAsynchronous = false, ...fields } = connection;
  const flags = { editable: false, maxRows, supportsConnectionClient: true, isAsynchronous };
  return {
    id,
    name,
    driver,
    data: { ...fields, ...(fields.password && { password: "" }) },
    ...flags,
    ...fields,
    password: "",
  };
}

async function execute(batch: Json, connection: Json): Promise<void> {
  try {
    await (await connect(connection))?.end();
  } catch {
    // The batch stays as it is for ever.
    return;
  }
  for (const statement of batch.statements) {
    if (batch.status !== "started") {
      statement.status = "cancelled";
      continue;
    }
    statement.status = "started";
    const began = Date.now();
    try {
      const all = await run(connection, statement.statementText, maxRows);
      const [rows, columns] = [all.slice(0, maxRows), columnsOf(all.slice(0, maxRows))];
      results.set(
        statement.id,
        rows.map((row) => columns.map(({ name }) => row[name])),
      );
      Object.assign(statement, {
        status: "finished",
        columns,
        rowCount: rows.length,
        incomplete: all.length > maxRows - (connection.driver === "postgres" ? 1 : 0),
      });
    } catch (error) {
      Object.assign(statement, { status: "error", error: { title: (error as Error).message } });
      batch.status = "error";
    }
    statement.durationMs = Date.now() - began;
  }
  if (batch.status === "started") batch.status = "finished";
}

function start(user: Json, body: Json, connection?: Json): Json {
  const batch: Json = {
    id: crypto.randomUUID(),
    queryId: null,
    name: null,
    status: "started",
    userId: user.id,
    ...body,
  };
  let [texts, error]: [string[], Json | null] = [[body.batchText], null];
  try {
    texts = limiter
      .getStatements(body.batchText)
      .map(limiter.removeTerminator)
      .filter((sql?: string) => sql?.trim());
  } catch (thrown) {
    [batch.status, error] = ["error", { title: (thrown as Error).message }];
  }
  const empty = {
    status: error ? "error" : "queued",
    durationMs: null,
    columns: null,
    rowCount: null,
    incomplete: null,
    error,
  };
  batch.statements = texts.map((statementText, index) => ({
    id: crypto.randomUUID(),
    batchId: batch.id,
    sequence: index + 1,
    statementText,
    ...empty,
  }));
  batches.unshift(batch);
  const known = must(connection, 500);
  if (!error) setImmediate(execute, batch, known);
  return batch;
}

async function answer(user: Json, method: string, url: URL, body: Json, response: ServerResponse): Promise<unknown> {
  const [kind, id, part] = url.pathname.slice(`${subpath}/api/`.length).split("/").map(decodeURIComponent);
  const connection = connections.find((known: Json) => known.id === (body.connectionId ?? id));
  const [isAdmin, isGranted] = [user.role === "admin", user.role === "admin" || !ungranted];
  const own = (): Json => {
    const batch = must(
      batches.find((known) => [known, ...known.statements].some((item) => item.id === id)),
      404,
    );
    return must(batch.userId === user.id, 403) && batch;
  };
  const statement = (): Json => own().statements.find((known: Json) => known.id === id);
  const routes: Record<string, () => unknown> = {
    "GET connections": () => (isGranted ? connections.map(shown) : []),
    "GET connections/": () => must(isAdmin, 403) && (connection ? shown(connection) : {}),
    "GET connections/schema": async () => {
      must(isGranted, 403);
      if (!schemas.has(id) || url.searchParams.get("reload") === "true")
        schemas.set(id, await schemaOf(must(connection, 404)));
      return schemas.get(id);
    },
    "GET drivers": () =>
      ["postgres", "sqlite"].map((id) => ({ id, name: id, fields: [], supportsConnectionClient: true })),
    "POST batches": () => must(isGranted, 403) && start(user, body, connection),
    "GET batches/": own,
    "PUT batches/cancel": () => {
      if (own().status === "error") return own();
      must(connection.isAsynchronous, 400, "Cancel batch is only available to drivers that support cancellation");
      return Object.assign(own(), { status: "cancelled" });
    },
    "GET statements/": statement,
    "GET statements/results": () => must(statement() && results.get(id), 404),
    "GET query-history": () =>
      batches
        .filter((batch) => isAdmin || batch.userId === user.id)
        .map(({ id, connectionId, userId, status, batchText }) => ({
          id,
          connectionId,
          userId,
          status,
          queryText: batchText,
        })),
    "GET queries": () => {
      const [page, link] = saved.list(user, url.searchParams);
      return response.setHeader("link", link) && page;
    },
    "POST queries": () => saved.save(user, body),
    "GET queries/": () => saved.find(user, id, "canRead"),
    "PUT queries/": () => saved.find(user, id, "canWrite") && saved.save(user, body, saved.queries.get(id)),
    "DELETE queries/": () => saved.find(user, id, "canDelete") && saved.queries.delete(id) && {},
    "GET tags": () => [...new Set([...saved.queries.values()].flatMap((query) => query.tags))].sort(),
    "POST format-sql": () => ({
      query: must(body.query, 400, "query property must be provided")
        .replace(/ ?\b(select|from|where) /gi, "\n$1\n  ")
        .trim(),
    }),
    "POST test-connection": async () => {
      must(must(isAdmin, 403) && ["postgres", "sqlite"].includes(body.driver), 500);
      await run(body, "SELECT 1", 1).catch((error) => must(false, 400, error.message));
      return {};
    },
    "GET users": () => [person],
    "GET service-tokens": () => must(isAdmin, 403) && [{ token: "never-shown" }],
  };
  return must(routes[`${method} ${kind}${id === undefined ? "" : `/${part ?? ""}`}`], 404)();
}

async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const [url, body] = [new URL(request.url ?? "", "http://localhost"), await text(request)];
  const line = `${request.method} ${request.url} ${body}`.trim();
  const send = (status: number, json: unknown): unknown =>
    response.writeHead(status, { "content-type": "application/json; charset=utf-8" }).end(JSON.stringify(json));
  log.push(line);
  if (line.startsWith(spoiled.fail)) {
    const how = spoiled.with;
    spoiled = {};
    if (how === "flood") return send(200, ["x".repeat(40 << 20)]);
    return how === "silence" || response.writeHead(how, { location: `${subpath}/api/service-tokens` }).end();
  }
  const offered = noSecret ? undefined : request.headers.authorization;
  const user = users[offered ?? ""];
  if (offered && !user) return send(401, { title: "Unauthorized", detail: "jwt malformed" });
  if (url.pathname.endsWith("/api/app"))
    return send(200, { currentUser: user, config: { baseUrl: subpath }, version: "7.5.6" });
  if (!url.pathname.startsWith(`${subpath}/api/`))
    return response.writeHead(200, { "content-type": "text/html" }).end("<html>");
  if (!user) return send(401, { title: "Unauthorized" });
  return answer(user, request.method ?? "", url, JSON.parse(body || "{}"), response).then(
    (json) => send(200, json),
    (error) => send(error.status ?? 500, { title: error.message }),
  );
}

const server = createServer(serve).listen(0, "127.0.0.1");
await once(server, "listening");
console.log((server.address() as AddressInfo).port);
for await (const line of createInterface(process.stdin)) {
  const command = JSON.parse(line);
  if (command.save) saved.save(person, command.save);
  spoiled = command;
  console.log(JSON.stringify(log.splice(0)));
}
process.exit();
