// Where a table's rows come from. Each source takes `{ filter, sort, offset, count }`, and gives `{ rows, total }`.

import { runQuery } from "./client.js";

export function cellText(cell) {
  return typeof cell === "string" ? cell : JSON.stringify(cell);
}

/** Large integers and decimals come as strings, so the type is asked too. */
export function isNumeric({ type }, place, rows) {
  const cells = rows.map((row) => row[place]).filter((cell) => cell !== null);
  const isNumber = (cell) => typeof cell === "number";
  return (
    /^(u?(tiny|small|big|huge)?int(eger)?|real|double|decimal|numeric)\b(?!.*\])/i.test(type) || cells.every(isNumber)
  );
}

function compareNumbers(one, other) {
  const isWhole = (cell) => /^-?\d+$/.test(cell);
  return isWhole(one) && isWhole(other) ? Number(BigInt(one) - BigInt(other)) : Number(one) - Number(other);
}

/** The rows that came with the result. */
export function heldRows({ columns, rows }) {
  return ({ filter, sort, offset, count }) => {
    const matches = (cell) => cell !== null && cellText(cell).toLowerCase().includes(filter.toLowerCase());
    const found = rows.filter((row) => !filter || row.some(matches));
    if (sort) {
      const { place, isDescending } = sort;
      const compareTexts = (one, other) => cellText(one).localeCompare(cellText(other));
      const compare = isNumeric(columns[place], place, rows) ? compareNumbers : compareTexts;
      found.sort(({ [place]: one }, { [place]: other }) => {
        if (one === null || other === null) return (one === null) - (other === null);
        return isDescending ? compare(other, one) : compare(one, other);
      });
    }
    return { rows: found.slice(offset, offset + count), total: found.length };
  };
}

/** A saved result. Its columns are renamed by their places, and the filter is bound, so no data becomes SQL. */
export function savedRows({ columns }, saved) {
  const names = columns.map((_, place) => `c${place}`);
  const totals = new Map([["", saved.rows]]);
  return async ({ filter, sort, offset, count }) => {
    const texts = names.map((name) => `CAST(${name} AS VARCHAR)`);
    const where = filter ? ` WHERE contains(lower(concat_ws(chr(31), ${texts})), lower(?))` : "";
    const read = async (what, rest = "") => {
      const sql = `SELECT ${what} FROM ${saved.name} AS t(${names})${where}${rest}`;
      return (await runQuery({ sql, params: filter ? [filter] : [], connection: "saved" })).structuredContent.rows;
    };
    if (!totals.has(filter)) totals.set(filter, (await read("count(*)"))[0][0]);
    // The other columns break ties, so that no row is on two pages.
    const order = sort
      ? ` ORDER BY ${names[sort.place]} ${sort.isDescending ? "DESC" : "ASC"} NULLS LAST, ${names}`
      : "";
    const [total, rows] = [totals.get(filter), []];
    // The cap on a reply may leave a page of wide rows short.
    while (rows.length < Math.min(count, total - offset)) {
      const more = await read("*", `${order} LIMIT ${count - rows.length} OFFSET ${offset + rows.length}`);
      if (more.length === 0) throw new Error("These rows are too wide to show. Select fewer columns.");
      rows.push(...more);
    }
    return { rows, total };
  };
}
