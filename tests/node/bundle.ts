// Unpacks a .mcpb here, and prints how it is started with these settings, by the library that Claude Desktop uses.

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { getMcpConfigForManifest, unpackExtension } from "@anthropic-ai/mcpb";

await unpackExtension({ mcpbPath: process.argv[2], outputDir: "bundle", silent: true });
const start = await getMcpConfigForManifest({
  manifest: JSON.parse(readFileSync("bundle/manifest.json", "utf8")),
  extensionPath: resolve("bundle"),
  systemDirs: {},
  userConfig: JSON.parse(process.argv[3]),
  pathSeparator: "/",
});
console.log(JSON.stringify(start));
