// A result as a line or bar chart. The first column is the x axis, and each further column of numbers
// is a series. A further column of text splits those into one series for each of its values.
import { isNumber } from "./csv.js";
import { holdsNumbers } from "./grid.js";
import { element } from "./page.js";

const COLOURS = ["#0b74b8", "#e8850c", "#1a9e77", "#c2417c", "#7a5cc6", "#8a6d3b", "#38bdf8", "#5d6f7e"];
const SERIES_MAX = 24;

const shown = (value) => (value === null ? "NULL" : value);

// Milliseconds since 1970, or NaN. Results give times in UTC.
function timeOf(value) {
  const parts = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d(?:\.\d+)?)(?:\+00)?)?$/.exec(value);
  return parts ? Date.parse(`${parts[1]}T${parts[2] || "00:00:00"}Z`) : NaN;
}

// Two lines: the time of day, and the date.
const showTime = (time) => new Date(time).toISOString().replace(/(:00)?\.000Z|Z/, "").split("T").reverse();

// Ticks fall on round times, which Chart.js finds only with a further library.
function timeScale(times) {
  const minutes = [1 / 60, 1 / 6, 1, 5, 15, 60, 180, 360, 720, 1440, 7 * 1440, 30 * 1440, 365 * 1440];
  const span = Math.max(...times) - Math.min(...times);
  const stepSize = minutes.map((count) => count * 60000).find((step) => span / step <= 8);
  return { type: "linear", ticks: { stepSize, callback: showTime } };
}

// Lines place times and numbers by their value. All else stands in the order of its rows.
function axisOf(type, values) {
  const known = values.filter((value) => value !== null);
  if (type === "line" && known.every((value) => !Number.isNaN(timeOf(value)))) {
    return { place: timeOf, scale: timeScale(known.map(timeOf)) };
  }
  if (type === "line" && known.every(isNumber)) {
    return { place: parseFloat, scale: { type: "linear", bounds: "data" } };
  }
  return { place: shown, scale: { type: "category", labels: [...new Set(values.map(shown))] } };
}

function seriesOf({ names, rows }, place) {
  const columns = names.map((_, column) => column).slice(1);
  const measures = columns.filter((column) => holdsNumbers(rows, column));
  const splits = columns.filter((column) => !measures.includes(column));
  const series = new Map();
  for (const row of rows) {
    for (const measure of measures) {
      const words = splits.map((column) => shown(row[column]));
      const label = [...words, ...(words.length && measures.length === 1 ? [] : [names[measure]])].join(", ");
      if (!series.has(label)) {
        series.set(label, []);
      }
      series.get(label).push({ x: place(row[0]), y: parseFloat(row[measure]), title: shown(row[0]) });
    }
  }
  return series;
}

let chart = null;

export function plotOf(type, result) {
  if (chart !== null) {
    chart.destroy();
    chart = null;
  }
  const { place, scale } = axisOf(type, result.rows.map((row) => row[0]));
  const series = seriesOf(result, place);
  if (series.size === 0) {
    return element("p", {}, "A chart needs rows with a column for the x axis, and then one of numbers.");
  }
  if (series.size > SERIES_MAX) {
    return element("p", {}, `This result has ${series.size} series, and a chart shows at most ${SERIES_MAX}.`);
  }
  const datasets = [...series].map(([label, points], index) => ({
    label,
    data: scale.type === "linear" ? points.filter(({ x }) => !Number.isNaN(x)).sort((a, b) => a.x - b.x) : points,
    borderColor: COLOURS[index % COLOURS.length],
    backgroundColor: COLOURS[index % COLOURS.length],
    borderWidth: 2,
    pointRadius: points.length > 30 ? 0 : 2,
  }));
  const canvas = element("canvas", { role: "img", ariaLabel: `A ${type} chart of the result` });
  const frame = element("div", { className: "chart" }, canvas);
  chart = new Chart(canvas, {
    type,
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: { x: { ...scale, title: { display: true, text: result.names[0] } } },
      plugins: {
        legend: { labels: { boxWidth: 12 } },
        tooltip: { callbacks: { title: ([point]) => point.raw.title } },
      },
    },
  });
  return frame;
}
