// The toolbar: runs the editor's SQL, and shows or saves what comes back.
import { watchActivity } from "./activity.js";
import { readRows, spreadsheetOf } from "./csv.js";
import { clearFault, takeSql } from "./editor.js";
import { gridOf } from "./grid.js";
import { byId, element, showBytes, showCount, showSeconds } from "./page.js";
import { planOf } from "./plan.js";
import { plotOf } from "./plot.js";
import { Refusal, request, requestJson } from "./server.js";
import { showTables } from "./tables.js";

// A browser lays out about this much in a second. The query is stopped after it.
const CELLS_MAX = 30000;

let result = null;

function showResult() {
  const view = document.querySelector("#views :checked").value;
  const nodes = result === null ? [] : [view === "grid" ? gridOf(result) : plotOf(view, result)];
  byId("result").replaceChildren(...nodes);
}

async function readResult(response) {
  const lines = [];
  for await (const rows of readRows(response)) {
    for (const row of rows) {
      if (lines.length > 1 && lines.length * row.length > CELLS_MAX) {
        return { names: lines[0], rows: lines.slice(1), isCut: true };
      }
      lines.push(row);
    }
  }
  return { names: lines[0] || [], rows: lines.slice(1), isCut: false };
}

const recordOf = (response) => requestJson(`queries/${response.headers.get("Headrace-Query-Id")}`);

// On a busy server, the record may be gone already.
const summaryOf = (response) =>
  recordOf(response).then(
    (record) =>
      `${showCount(record.rows_returned)} ${record.rows_returned === 1 ? "row" : "rows"} in ` +
      `${showSeconds(record.wall_s)}; scanned ${showCount(record.rows_scanned)}, ` +
      `read ${showBytes(record.bytes_read + record.page_cache_bytes)}`,
    () => "Done",
  );

function setRunning(isRunning) {
  for (const id of ["run", "profile", "download"]) {
    byId(id).disabled = isRunning;
  }
  byId("stop").disabled = !isRunning;
}

// `take` consumes the response, and gives the status line.
async function run(prefix, take) {
  const { sql, markFault } = takeSql(prefix);
  const connection = new AbortController(); // Hanging up cancels the query.
  let response = null;
  byId("stop").onclick = () => connection.abort();
  byId("status").value = "Running…";
  byId("error").textContent = "";
  clearFault();
  setRunning(true);
  try {
    response = await request("query?format=csv", { method: "POST", body: sql, signal: connection.signal });
    byId("status").value = await take(response);
  } catch (error) {
    result = null;
    showResult();
    byId("status").value = connection.signal.aborted ? "Stopped" : "";
    if (!connection.signal.aborted) {
      // A query that fails after its first rows breaks off its transfer. Its record says why.
      const record = response === null ? {} : await recordOf(response).catch(() => ({}));
      byId("error").textContent = record.error || error.message;
    }
    if (error instanceof Refusal && error.position !== undefined) {
      markFault(error.position);
    }
  } finally {
    connection.abort();
    setRunning(false);
  }
}

byId("run").onclick = () =>
  run("", async (response) => {
    result = await readResult(response);
    showResult();
    return result.isCut ? `The first ${result.rows.length} rows; the download has all` : summaryOf(response);
  });

byId("profile").onclick = () =>
  run(" EXPLAIN ANALYZE ", async (response) => {
    byId("result").replaceChildren(planOf(await readResult(response)));
    return "";
  });

byId("download").onclick = () =>
  run("", async (response) => {
    const href = URL.createObjectURL(await spreadsheetOf(response));
    element("a", { href, download: "result.csv" }).click();
    URL.revokeObjectURL(href);
    return summaryOf(response);
  });

byId("views").onchange = showResult;

watchActivity();
showTables().catch((error) => {
  byId("error").textContent = error.message;
});
