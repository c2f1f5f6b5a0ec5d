// The official TypeScript client with a fixed token, on the sample shop. It prints what it got in each era.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, token] = process.argv.slice(2);
const seen: unknown[] = [];
for (const mode of ["legacy", "auto"] as const) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  const query = async (sql: string) => {
    // Asking for progress lets the server answer with a stream.
    const call = { name: "run_query", arguments: { sql, format: "csv" } };
    return (await client.callTool(call, { onprogress: () => {} })).content[0].text;
  };
  const { resources } = await client.listResources();
  seen.push({
    revision: client.getNegotiatedProtocolVersion(),
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    answer: await query("SELECT 6 * 7 AS n FROM orders LIMIT 1"),
    refusal: await query("SELECT email FROM customers"),
    resource: (await client.readResource({ uri: resources[0].uri })).contents[0].text,
  });
  await client.close();
}
console.log(JSON.stringify(seen));
