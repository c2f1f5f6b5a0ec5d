// Shows a call of run_query or plot_query: its SQL, its table or chart, and its notes.

import { chartFigure } from "./chart.js";
import { connect, runQuery, textOf, viewOf } from "./client.js";
import { html, visible } from "./dom.js";
import { Table } from "./table.js";

let toolInput = {};

function showInput({ arguments: given = {} }) {
  toolInput = given;
  const query = document.querySelector("#query");
  const sql = String(given.sql ?? "");
  const others = ["params", "connection", "catalog", "schema"].filter((name) => given[name]?.length);
  const lines = [sql, ...others.map((name) => `-- ${name}: ${JSON.stringify(given[name])}`)];
  query.querySelector("summary").textContent = visible(sql.slice(0, 400));
  query.querySelector("pre").textContent = visible(lines.join("\n"));
  query.hidden = sql === "";
}

function showNode(node, notes = []) {
  document.querySelector("main").replaceChildren(node);
  document.querySelector("#notes").replaceChildren(...notes.map((note) => html("li", {}, note)));
}

function showResult(result) {
  const view = viewOf(result);
  if (view?.chart) {
    showNode(chartFigure(view.chart), view.notes);
  } else if (view?.table) {
    // The table itself says that rows were cut, and that note's advice is for the model.
    const notes = view.table.notes.filter((note) => !note.startsWith("truncated at "));
    showNode(new Table(view, loadAll).node, notes);
  } else {
    showNode(html("pre", { class: result.isError ? "error" : "" }, textOf(result)));
  }
}

/** Runs the query again, and this time saves its whole result. */
async function loadAll() {
  const { max_rows: _, ...whole } = toolInput;
  showResult(await runQuery({ ...whole, save_as: "view" }));
}

connect(
  new Map([
    ["ui/notifications/tool-input", showInput],
    ["ui/notifications/tool-result", showResult],
    ["ui/notifications/tool-cancelled", () => showNode(html("p", { class: "quiet" }, "Cancelled."))],
  ]),
);
