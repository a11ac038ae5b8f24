// The lines of EXPLAIN ANALYZE as a table, with a bar for each operator's time.
import { element, showCount } from "./page.js";

const OPERATOR = /^( *)(.*?)(?: {2}\(expected (\d+)\))?(?: {2}\[(\d+) rows?, ([\d.]+) ms\])?$/s;

export function planOf({ rows }) {
  const operators = rows.map(([line]) => OPERATOR.exec(line).slice(1));
  const longest = Math.max(...operators.map(([, , , , ms = 0]) => Number(ms)));
  const number = (text) => element("td", { className: "number" }, text);
  const rowOf = ([indent, text, expected, actual, ms]) =>
    element(
      "tr",
      {},
      element("td", { style: `padding-left: ${2 + indent.length}ch` }, text),
      number(expected ? showCount(expected) : ""),
      number(actual ? showCount(actual) : ""),
      number(ms ? `${ms} ms` : ""),
      element("td", {}, ms ? element("progress", { value: ms, max: longest || 1 }) : ""),
    );
  const headings = ["Operator", "Expected", "Rows", "Time", ""].map((name, column) =>
    element("th", { className: column > 0 ? "number" : "" }, name),
  );
  return element(
    "table",
    { className: "plan" },
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...operators.map(rowOf)),
  );
}
