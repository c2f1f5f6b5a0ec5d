// Prints what the official client gets over HTTP in each era, when it can show views and when it cannot.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const views = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
const eras: unknown[] = [];
for (const mode of ["legacy", "auto"] as const) {
  const pair: unknown[] = [];
  for (const extensions of [views, {}]) {
    const client = new Client(
      { name: "t", version: "1" },
      { versionNegotiation: { mode }, capabilities: { extensions } },
    );
    await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
    const call = (name: string) => client.callTool({ name, arguments: { sql: "SELECT 'a' AS x, 7 AS n" } });
    const [{ tools }, { resources }] = [await client.listTools(), await client.listResources()];
    pair.push({ tools, resources, results: [await call("run_query"), await call("plot_query")] });
    await client.close();
  }
  eras.push(pair);
}
console.log(JSON.stringify(eras));
