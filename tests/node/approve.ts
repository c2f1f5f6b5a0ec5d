// The official TypeScript client, on a URL or a command. In each era it declines a write, approves it, and prints the replies.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [target, ...args] = process.argv.slice(2);
const eras: unknown[] = [];
for (const mode of ["legacy", "auto"] as const) {
  const options = { versionNegotiation: { mode }, capabilities: { elicitation: { form: {} } } };
  const client = new Client({ name: "test", version: "1" }, options);
  const answers = [{ action: "decline" }, { action: "accept", content: { approve: true } }];
  client.setRequestHandler("elicitation/create", async () => answers.shift());
  const isUrl = target.startsWith("http");
  await client.connect(
    isUrl ? new StreamableHTTPClientTransport(new URL(target)) : new StdioClientTransport({ command: target, args }),
  );
  const call = { name: "execute_statement", arguments: { sql: "INSERT INTO note VALUES (4)" } };
  const write = async () => (await client.callTool(call)).content[0].text;
  eras.push([client.getNegotiatedProtocolVersion(), await write(), await write()]);
  await client.close();
}
console.log(JSON.stringify(eras));
