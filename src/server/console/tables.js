// The list of tables and views, and their columns. A click on a column puts its name in the editor.
import { readRows } from "./csv.js";
import { insertName, learnTables, quoted } from "./editor.js";
import { byId, element, showCount } from "./page.js";
import { request, requestJson } from "./server.js";

async function rowsOf(sql) {
  const lines = [];
  for await (const rows of readRows(await request("query?format=csv", { method: "POST", body: sql }))) {
    lines.push(...rows);
  }
  return lines.slice(1);
}

function columnItem({ name, type }) {
  const label = [element("span", {}, name), element("small", {}, type)];
  const onclick = () => insertName(name);
  return element("li", {}, element("button", { title: `${name}: ${type}`, onclick }, ...label));
}

const columnList = ({ columns, error }) =>
  error ? element("p", {}, error) : element("ul", {}, ...columns.map(columnItem));

function tableItem(table, index) {
  const size = element("small", {}, table.rows === undefined ? "" : `${showCount(table.rows)} rows`);
  return element("details", { open: index === 0 }, element("summary", {}, table.name, size), columnList(table));
}

// Finding a view's columns takes planning it, so that waits until the view is opened.
function viewItem(view) {
  const summary = element("summary", {}, view, element("small", {}, "view"));
  const item = element("details", {}, summary);
  item.ontoggle = async () => {
    if (item.open) {
      const described = await rowsOf(`DESCRIBE FROM ${quoted(view)}`).then(
        (rows) => ({ columns: rows.map(([name, type]) => ({ name, type })) }),
        (error) => ({ error: error.message }),
      );
      item.replaceChildren(summary, columnList(described));
    }
  };
  return item;
}

export async function showTables() {
  const tables = await requestJson("tables");
  byId("tables").replaceChildren(...tables.map(tableItem));
  learnTables(tables);
  // This is a query, so it may wait its turn, which the tables need not.
  const names = (await rowsOf("SHOW TABLES")).map(([name]) => name);
  const views = names.filter((name) => !tables.some((table) => table.name === name));
  byId("tables").append(...views.map(viewItem));
  learnTables([...tables, ...views.map((name) => ({ name }))]);
}
