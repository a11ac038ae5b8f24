// What the server is doing now: its running queries, and gauges of reads, cache hits and memory.
import { byId, element, showBytes, showCount, showSeconds } from "./page.js";
import { request, requestJson } from "./server.js";

const POLL_MS = 1000;
const HISTORY_COUNT = 40;

// Gives a function that adds a point to a small chart of the latest ones.
function sparkline(id, max) {
  const points = new Array(HISTORY_COUNT).fill(0);
  const line = { data: points, borderColor: "#38bdf8", borderWidth: 1.5, pointRadius: 0 };
  const chart = new Chart(byId(id), {
    type: "line",
    data: { labels: [...points.keys()], datasets: [line] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      events: [],
      plugins: { legend: { display: false } },
      scales: { x: { display: false }, y: { display: false, min: 0, max } },
    },
  });
  return (value) => {
    points.shift();
    points.push(value);
    chart.update();
  };
}

const addReading = sparkline("reading-chart");
const addHits = sparkline("hits-chart", 1);
let previous = null;

async function showGauges() {
  const text = await (await request("metrics")).text();
  const now = { seconds: performance.now() / 1000 };
  for (const [, name, value] of text.matchAll(/^headrace_(\w+) (\S+)$/gm)) {
    now[name] = Number(value);
  }
  const change = (name) => (previous === null ? 0 : Math.max(now[name] - previous[name], 0));
  const reading = change("read_bytes_total") / (change("seconds") || 1);
  const lookups = change("cache_hits_total") + change("cache_misses_total");
  const hits = change("cache_hits_total") / (lookups || 1);
  previous = now;

  byId("reading").textContent = `${showBytes(reading)}/s`;
  addReading(reading);
  if (lookups > 0) {
    byId("hits").textContent = `${Math.round(hits * 100)}%`;
  }
  addHits(hits);
  const [used, limit] = [now.memory_used_bytes, now.memory_limit_bytes];
  byId("memory").textContent = `${showBytes(used)} of ${showBytes(limit)}`;
  byId("memory-bar").value = used / limit;
}

function newQueryItem({ id, sql }) {
  // The query may have ended meanwhile, which is just as good.
  const onclick = () => request(`queries/${id}`, { method: "DELETE" }).catch(() => {});
  return element(
    "li",
    { id: `query-${id}` },
    element("code", { title: sql }, sql),
    element("progress", {}),
    element("small", {}),
    element("button", { onclick }, "Cancel"),
  );
}

// Items are kept while their queries run, so that a button does not vanish under a click.
async function showQueries() {
  const items = (await requestJson("queries")).map((query) => {
    const item = byId(`query-${query.id}`) || byId("queries").appendChild(newQueryItem(query));
    item.querySelector("progress").value = query.rows_scanned / (query.rows_to_scan || Infinity);
    item.querySelector("small").textContent =
      `${query.state}, ${showSeconds(query.wall_s)}, ${showCount(query.rows_scanned)} rows`;
    return item;
  });
  [...byId("queries").children].filter((item) => !items.includes(item)).forEach((item) => item.remove());
}

export async function watchActivity() {
  for (;;) {
    try {
      if (!document.hidden) {
        await Promise.all([showGauges(), showQueries()]);
      }
    } catch (error) {
      byId("reading").textContent = "No answer";
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
