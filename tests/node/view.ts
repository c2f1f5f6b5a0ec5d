// Uses the view as a person would. With a third argument, it leaves screenshots in that directory.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { startHost } from "./view_host.ts";

const [command, chromium, pictures] = process.argv.slice(2);
const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
const client = new Client({ name: "test", version: "1" }, { capabilities: { extensions } });
await client.connect(new StdioClientTransport({ command, args: ["t.db", "--block", "sale.card"] }));
const { browser, page, view, faults, show } = await startHost(chromium, client);

const press = (name: string) => view.getByRole("button", { name, exact: true }).click();
const status = (text: string) => view.locator("output").getByText(text, { exact: true }).waitFor();
const firstRow = () => view.locator("tbody tr:first-child td").allTextContents();
const shoot = (name: string) => pictures && page.locator("iframe").screenshot({ path: `${pictures}/${name}.png` });
const paper = () => view.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
async function sortBy(name: string, order: string) {
  await press(name);
  await view.locator(`th[aria-sort=${order}]`).getByText(name, { exact: true }).waitFor();
}
async function hover(mark: string, place: number) {
  const tooltip = view.getByRole("tooltip");
  // The mark can move from under the pointer while the frame is still taking its size.
  for (let tries = 0; tries < 20; tries++) {
    await page.mouse.move(0, 0);
    await view.locator(`g ${mark}`).nth(place).hover();
    const shown = await tooltip.allTextContents();
    if (shown.length > 0) return shown[0];
  }
  return undefined;
}

async function manyRows() {
  await show("run_query", { sql: "SELECT * FROM sale WHERE id > ?", params: [0] });
  await status("1–50 of 500, from the first rows only");
  assert.equal(await view.locator("#query pre").textContent(), "SELECT * FROM sale WHERE id > ?\n-- params: [0]");
  await press("Load all rows");
  await status("1–50 of 100,000");
  assert.deepEqual(await view.locator("th").allTextContents(), ["id", "city", "day", "amount"]);
  await press("Last page");
  await status("99,951–100,000 of 100,000");
  assert.equal((await firstRow())[0], "99951");
  await sortBy("id", "ascending");
  await sortBy("id", "descending");
  assert.equal((await firstRow())[0], "100000");
  await view.getByLabel("Filter").fill("LISB");
  await status("1–50 of 25,000 that match");
  await press("Next page");
  await status("51–100 of 25,000 that match");
  assert.deepEqual((await firstRow()).slice(0, 2), ["99797", "Lisbon"]);
  await shoot("table");
  await view.getByLabel("Filter").fill("' OR 1=1 --");
  await status("No rows that match");
}

async function wideRows() {
  const columns = Array.from({ length: 300 }, (_, place) => `city || ' ${place}' AS "same name"`);
  await show("run_query", { sql: `SELECT id, ${columns} FROM sale LIMIT 70`, save_as: "wide" }, "dark");
  await status("1–50 of 70");
  await press("Next page");
  await status("51–70 of 70");
  const row = await firstRow();
  assert.deepEqual([row.length, row[0], row[300]], [301, "51", "Quito 299"]);
  assert.ok(await view.locator("html").evaluate((root) => root.scrollWidth <= root.clientWidth));
  await shoot("wide");
  assert.equal(await paper(), "rgb(28, 29, 32)");
  await page.evaluate('bridge.setHostContext({ theme: "light" })');
  await view.locator('html[style*="light"]').waitFor();
  assert.equal(await paper(), "rgb(255, 255, 255)");
}

async function hostileText() {
  const markup = "</script><img src=x onerror=console.error(1)><a href=x>a</a>";
  const cells = [markup, "abc\u202edef", null, "NULL", "x".repeat(500)];
  const numbers = ["9007199254740993", "10", "9007199254740992", "9", "NULL"];
  const rows = numbers.map((number) => `(?, ${number})`);
  const sql = `SELECT column1 AS "${markup}", column2 AS n FROM (VALUES ${rows})`;
  await show("run_query", { sql, params: cells, format: "csv" });
  await status("1–5 of 5");
  const shown = await view.locator("td:first-child").allTextContents();
  assert.deepEqual(shown.slice(0, 4), [markup, "abc\\u202edef", "NULL", "NULL"]);
  assert.deepEqual([await view.locator("td.null").count(), await view.locator("img, a").count()], [2, 0]);
  assert.match((await view.locator("#notes").textContent()) ?? "", /1 cell cut at 200 characters/);
  await sortBy("n", "ascending");
  const sorted = ["9", "10", "9007199254740992", "9007199254740993", "NULL"];
  assert.deepEqual(await view.locator("td:last-child").allTextContents(), sorted);
  await shoot("hostile");

  await show("plot_query", { sql: "SELECT ? AS name, 3 AS n", params: ["<img src=x>"], title: markup });
  assert.equal(await hover("rect", 0), "name: <img src=x>\nn: 3");
  assert.equal(await view.locator("img, a").count(), 0);
  await show("run_query", { sql: "SELECT card FROM sale" });
  await view.locator("main .error").getByText("card").waitFor();
}

async function charts() {
  const parts =
    "SELECT column1 AS x, column2 AS part, column3 AS n FROM (VALUES ('a','p',0.1), ('a','q',0.2), ('b','p',1234567))";
  await show("plot_query", { sql: parts, kind: "bar", log: true });
  assert.equal(await hover("rect", 1), "x: b\np: 1234567");
  await show("plot_query", { sql: parts.replace("1234567", "0.4"), kind: "stacked" });
  assert.equal(await hover("rect", 2), "x: a\nq: 0.2");
  const monthly = "SELECT substr(day, 1, 7) AS month, city, round(sum(amount)) AS revenue FROM sale GROUP BY 1, 2";
  await show("plot_query", { sql: monthly, title: "Revenue by month" }, "dark");
  assert.match((await hover("circle", 6)) ?? "", /^month: 2024-07-01\nLisbon: \d+$/);
  await shoot("chart");
  await show("plot_query", { sql: "SELECT id, iif(id = 54321, 9999, amount) AS amount FROM sale" });
  await view.getByText(/of 100000 points are drawn: the highs and lows/).waitFor();
  await view.locator("svg").hover({ position: { x: 390, y: 5 } });
  assert.equal(await view.getByRole("tooltip").textContent(), "id: 54321\namount: 9999");
  await shoot("line");
  await show("plot_query", { sql: "SELECT 'A long name for the bar ' || id AS name, amount FROM sale LIMIT 12" });
  assert.match((await hover("rect", 2)) ?? "", /^name: A long name for the bar 3\n/);
  await shoot("bars");
}

try {
  for (const check of [manyRows, wideRows, hostileText, charts]) await check();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(faults, (await view.locator("body").innerText()).slice(0, 900));
  throw error;
} finally {
  await browser.close();
  await client.close();
}
