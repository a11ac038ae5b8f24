// The list of tables and their columns. A click on a column puts its name in the editor.
import { insertName, learnTables } from "./editor.js";
import { byId, element, showCount } from "./page.js";
import { requestJson } from "./server.js";

function columnItem({ name, type }) {
  const label = [element("span", {}, name), element("small", {}, type)];
  const onclick = () => insertName(name);
  return element("li", {}, element("button", { title: `${name}: ${type}`, onclick }, ...label));
}

function tableItem({ name, rows, columns, error }, index) {
  const size = element("small", {}, rows === undefined ? "" : `${showCount(rows)} rows`);
  return element(
    "details",
    { open: index === 0 },
    element("summary", {}, name, size),
    error ? element("p", {}, error) : element("ul", {}, ...columns.map(columnItem)),
  );
}

export async function showTables() {
  const tables = await requestJson("tables");
  byId("tables").replaceChildren(...tables.map(tableItem));
  learnTables(tables);
}
