// The official TypeScript client, in each era, waits to be told of a tool that is added to the configuration.

import { appendFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, url, token] = process.argv.slice(2);
const transports = [
  () => new StdioClientTransport({ command, args: ["--config", "s.toml"] }),
  () => new StreamableHTTPClientTransport(new URL(url), { authProvider: { token: async () => token } }),
];
const told: unknown[] = [];
for (const transport of transports) {
  for (const mode of ["legacy", "auto"] as const) {
    const heard = Promise.withResolvers<string | undefined>();
    const onChanged = (_: unknown, tools: { name: string }[] | null) => heard.resolve(tools?.at(-1)?.name);
    const options = { versionNegotiation: { mode }, listChanged: { tools: { onChanged } } };
    const client = new Client({ name: "test", version: "1" }, options);
    await client.connect(transport());
    // The client opens its stream in the background, so tools are added until it hears of one.
    const addTool = () => appendFileSync("s.toml", `tools.t${Date.now()} = { description = "x", sql = "SELECT 1" }\n`);
    addTool();
    const [again, giveUp] = [setInterval(addTool, 3000), setTimeout(heard.resolve, 30_000)];
    told.push([client.getNegotiatedProtocolVersion(), /^t\d+$/.test((await heard.promise) ?? "")]);
    clearInterval(again);
    clearTimeout(giveUp);
    await client.close();
  }
}
console.log(JSON.stringify(told));
