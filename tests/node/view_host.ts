// A client that shows MCP Apps: the official AppBridge in headless Chromium, and the official client behind it.

import type { Client } from "@modelcontextprotocol/client";
import { buildSync } from "esbuild";
import { chromium } from "playwright-core";

const BRIDGE = `
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";
window.show = async ({ html, input, result, theme }) => {
  await window.bridge?.close();
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  document.body.replaceChildren(frame);
  const bridge = new AppBridge(null, { name: "test", version: "1" }, { serverTools: {} }, { hostContext: { theme } });
  window.bridge = bridge;
  bridge.oncalltool = (params) => window.callTool(params);
  bridge.onsizechange = ({ height }) => { frame.style.height = height + "px"; };
  const ready = new Promise((resolve) => { bridge.oninitialized = resolve; });
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await ready;
  await bridge.sendToolInput({ arguments: input });
  await bridge.sendToolResult(result);
};`;

const NO_NETWORK = [
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export async function startHost(executablePath: string, client: Client) {
  const browser = await chromium.launch({ executablePath, args: NO_NETWORK });
  const page = await browser.newPage({ viewport: { width: 720, height: 700 } });
  /** Anything that the page must never cause. */
  const faults: string[] = [];
  await page.route("**", (route) => {
    faults.push(`a request for ${route.request().url()}`);
    return route.abort();
  });
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.exposeFunction("callTool", (params: { name: string }) => client.callTool(params));
  await page.setContent('<body style="margin: 0">');
  const bundle = buildSync({ stdin: { contents: BRIDGE, resolveDir: "." }, bundle: true, write: false });
  await page.addScriptTag({ content: bundle.outputFiles[0].text });

  const { tools } = await client.listTools();
  async function show(name: string, input: Record<string, unknown>, theme = "light") {
    const ui = tools.find((tool) => tool.name === name)?._meta?.ui as { resourceUri: string };
    const [{ text: html }] = (await client.readResource({ uri: ui.resourceUri })).contents as { text: string }[];
    const result = await client.callTool({ name, arguments: input });
    await page.evaluate(`show(${JSON.stringify({ html, input, result, theme })})`);
  }
  return { browser, page, view: page.frameLocator("iframe"), faults, show };
}
