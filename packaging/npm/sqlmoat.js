#!/usr/bin/env node
// @ts-check
// Starts the binary from this platform's package, and ends as it ends.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const platform = `sqlmoat-${process.platform}-${process.arch}`;

/** @returns {string} */
function findBinary() {
  const name = process.platform === "win32" ? "sqlmoat.exe" : "sqlmoat";
  try {
    return createRequire(import.meta.url).resolve(`${platform}/${name}`);
  } catch {
    console.error(`sqlmoat: the package ${platform} is not installed. Install sqlmoat with its optional dependencies.`);
    process.exit(1);
  }
}

const server = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGHUP", "SIGINT", "SIGTERM"])) {
  process.on(signal, () => server.kill(signal));
}
server.on("exit", (code) => process.exit(code ?? 1));
