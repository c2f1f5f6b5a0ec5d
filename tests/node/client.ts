// The official TypeScript client. It signs in by itself from the server's challenge, in each era, and prints what it got.

import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, sql] = process.argv.slice(2);
const answers: unknown[] = [];
for (const mode of ["legacy", "auto"] as const) {
  const authProvider = new ClientCredentialsProvider({ clientId: "agent", clientSecret: "hunter2" });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  await client.listTools();
  const result = await client.callTool({ name: "run_query", arguments: { sql, format: "csv" } });
  answers.push([client.getNegotiatedProtocolVersion(), result.content[0]]);
  await client.close();
}
console.log(JSON.stringify(answers));
