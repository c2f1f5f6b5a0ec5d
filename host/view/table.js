// A table that can be sorted, filtered and paged.

import { button, html, visible } from "./dom.js";
import { cellText, heldRows, isNumeric, savedRows } from "./rows.js";

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 250;

export class Table {
  #asked = { filter: "", sort: null, offset: 0, count: PAGE_ROWS };
  #total = 0;
  #body = html("tbody");
  #status = html("output", { class: "quiet" });
  #error = html("p", { class: "error", role: "alert" });

  /** `loadAll` replaces a table that was cut with one of the whole result. */
  constructor({ table, saved }, loadAll) {
    this.isCut = table.truncated && !saved;
    this.source = saved && table.truncated ? savedRows(table, saved) : heldRows(table);
    this.classes = table.columns.map((column, place) => (isNumeric(column, place, table.rows) ? "number" : ""));
    this.heads = table.columns.map(({ name, type }, place) => {
      const sort = button(name, () => this.#sortBy(place), { title: visible(type) });
      return html("th", { scope: "col", class: this.classes[place] }, sort);
    });
    const pager = (sign, name, offset) => button(sign, () => this.#show({ offset: offset() }), { "aria-label": name });
    this.pagers = [
      pager("«", "First page", () => 0),
      pager("‹", "Previous page", () => Math.max(0, this.#asked.offset - PAGE_ROWS)),
      pager("›", "Next page", () => Math.min(this.#lastOffset(), this.#asked.offset + PAGE_ROWS)),
      pager("»", "Last page", () => this.#lastOffset()),
    ];
    const more = this.isCut ? [button("Load all rows", ({ target }) => this.#load(target, loadAll))] : [];
    const tools = html("div", { class: "tools" }, this.#filterBox(), ...more, this.#status, ...this.pagers);
    const grid = html("table", {}, html("thead", {}, html("tr", {}, ...this.heads)), this.#body);
    this.frame = html("div", { class: "rows" }, grid);
    this.node = html("section", {}, tools, this.#error, this.frame);
    // The rows that came with the result can be shown even if the saved ones have expired.
    this.#draw(table.rows.slice(0, PAGE_ROWS), saved?.rows ?? table.rows.length);
    if (table.rows.length < Math.min(PAGE_ROWS, this.#total)) this.#show({});
  }

  #filterBox() {
    const box = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
    let pause;
    box.oninput = () => {
      clearTimeout(pause);
      pause = setTimeout(() => this.#show({ filter: box.value, offset: 0 }), TYPING_PAUSE_MS);
    };
    return box;
  }

  #lastOffset() {
    return Math.max(0, Math.ceil(this.#total / PAGE_ROWS) - 1) * PAGE_ROWS;
  }

  /** Up, then down, then as the rows came. */
  #sortBy(place) {
    const before = this.#asked.sort?.place === place ? this.#asked.sort : null;
    this.#show({ sort: before?.isDescending ? null : { place, isDescending: before !== null }, offset: 0 });
  }

  async #load(pressed, loadAll) {
    pressed.disabled = true;
    await loadAll().catch((error) => this.#fail(error));
    pressed.disabled = false;
  }

  /** Only the answer to the latest wish is drawn. */
  async #show(change) {
    const asked = { ...this.#asked, ...change };
    this.#asked = asked;
    this.frame.ariaBusy = "true";
    try {
      const { rows, total } = await this.source(asked);
      if (asked === this.#asked) this.#draw(rows, total);
    } catch (error) {
      if (asked === this.#asked) this.#fail(error);
    }
  }

  #fail(error) {
    this.#error.textContent = visible(error.message);
    this.frame.ariaBusy = "false";
  }

  #draw(rows, total) {
    const { offset, sort, filter } = this.#asked;
    this.#total = total;
    const cell = (value, place) => {
      const [text, mark] = value === null ? ["NULL", "null"] : [cellText(value), ""];
      return html("td", { class: `${this.classes[place]} ${mark}`, tabindex: -1 }, text);
    };
    this.#body.replaceChildren(...rows.map((row) => html("tr", {}, ...row.map(cell))));
    this.heads.forEach((head, place) => {
      head.ariaSort = sort?.place === place ? (sort.isDescending ? "descending" : "ascending") : null;
    });
    this.pagers.forEach((pager, place) => {
      pager.disabled = place < 2 ? offset === 0 : offset >= this.#lastOffset();
    });
    const [first, last, all] = [offset + 1, offset + rows.length, total].map((count) => count.toLocaleString("en"));
    const range = total === 0 ? "No rows" : `${first}–${last} of ${all}`;
    this.#status.textContent = `${range}${filter ? " that match" : ""}${this.isCut ? ", from the first rows only" : ""}`;
    this.#error.textContent = "";
    this.frame.ariaBusy = "false";
    this.frame.scrollTop = 0;
  }
}
