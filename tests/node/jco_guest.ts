// Loads the guest that `jco transpile --instantiation sync` wrote to out/, and prints the tools that it offers.

import { readFileSync, writeFileSync } from "node:fs";
import { WASIShim } from "@bytecodealliance/preview2-shim/instantiation";

const lists = { allowed: [], directories: [], hosts: [], rules: [], safe: [], redactions: [] };
const supplied: Record<string, object> = {
  ...new WASIShim().getImportObject(),
  "sqlmoat:core/settings": {
    grants: () => [{ name: "shop", engine: "sqlite", product: "SQLite", writable: false, sso: false, ...lists }],
    presented: () => "native",
    builtinTools: () => true,
  },
  "sqlmoat:core/published": { publications: () => [] },
  "sqlmoat:core/export-directory": { granted: () => false },
};

/** Whatever is not supplied throws when it is called. */
function instance(name: string): object {
  const missing = (item: string) =>
    function notGranted() {
      throw new Error(`${name}: ${item} is not granted`);
    };
  return new Proxy(supplied[name] ?? {}, { get: (own, item: string) => Reflect.get(own, item) ?? missing(item) });
}

writeFileSync("out/package.json", '{"type": "module"}');
const { instantiate } = await import("./out/guest.js");
const loadModule = (path: string) => new WebAssembly.Module(readFileSync(`out/${path}`));
const guest = instantiate(loadModule, new Proxy({}, { get: (_, name: string) => instance(name) }));
const { tools } = guest.server.getOffer();
console.log(tools.map((tool: { name: string }) => tool.name).join(" "));
