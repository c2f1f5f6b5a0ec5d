// The page's side of MCP Apps: JSON-RPC with the client that shows it, by postMessage.

const awaited = new Map();
let lastId = 0;

function send(message) {
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

function request(method, params) {
  return new Promise((resolve, reject) => {
    lastId += 1;
    awaited.set(lastId, { resolve, reject });
    send({ id: lastId, method, params });
  });
}

function receive({ id, method, params, result, error }, handlers) {
  if (method === undefined) {
    if (error) awaited.get(id)?.reject(new Error(error.message));
    else awaited.get(id)?.resolve(result);
    awaited.delete(id);
  } else if (id === undefined) {
    handlers.get(method)?.(params);
  } else if (method === "ping" || method === "ui/resource-teardown") {
    send({ id, result: {} });
  } else {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
}

function follow({ theme, styles } = {}) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    if (name.startsWith("--")) style.setProperty(name, value ?? "");
  }
}

/** `handlers` maps the names of notifications to functions. */
export async function connect(handlers) {
  handlers.set("ui/notifications/host-context-changed", follow);
  addEventListener("message", ({ source, data }) => {
    if (source === parent && data?.jsonrpc === "2.0") receive(data, handlers);
  });
  const hello = { protocolVersion: "2026-01-26", appInfo: { name: "sqlmoat", version: "1" }, appCapabilities: {} };
  follow((await request("ui/initialize", hello)).hostContext);
  send({ method: "ui/notifications/initialized" });
  new ResizeObserver(() => {
    send({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } });
  }).observe(document.body);
}

export function textOf(result) {
  return (result.content ?? []).flatMap((block) => block.text ?? []).join("\n");
}

/** What the guest gave for the page. Rows that the result has as JSON already are not sent twice. */
export function viewOf(result) {
  const view = result._meta?.["sqlmoat/view"];
  return view && { ...view, table: view.table ?? result.structuredContent };
}

/** The page reads with the agent's own tool, so the same policy, caps and audit log apply. */
export async function runQuery(input) {
  const result = await request("tools/call", { name: "run_query", arguments: { ...input, format: "json" } });
  if (result.isError) throw new Error(textOf(result));
  return result;
}
