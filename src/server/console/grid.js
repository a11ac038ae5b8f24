// A result as a table of text.
import { isNumber } from "./csv.js";
import { element } from "./page.js";

export const holdsNumbers = (rows, column) =>
  rows.every((row) => row[column] === null || isNumber(row[column]));

export function gridOf({ names, rows }) {
  const classes = names.map((_, column) => (holdsNumbers(rows, column) ? "number" : ""));
  const heading = (name, column) => element("th", { className: classes[column] }, name);
  const cell = (value, column) =>
    value === null
      ? element("td", { className: `${classes[column]} null` }, "NULL")
      : element("td", { className: classes[column] }, value);
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...names.map(heading))),
    element("tbody", {}, ...rows.map((row) => element("tr", {}, ...row.map(cell)))),
  );
}
