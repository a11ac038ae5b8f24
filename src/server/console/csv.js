// Results travel as CSV. Unlike JSON in a browser, it keeps the order of the columns and every digit
// of a large integer. A null is a field with no quotes and no text.

export const isNumber = (value) => /^-?(\d+(\.\d+)?(e[+-]?\d+)?|inf|nan)$/.test(value);

// The rows of a response, as arrays of strings and nulls, in batches as they arrive.
export async function* readRows(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream("utf-8", { ignoreBOM: true })).getReader();
  let row = [];
  let field = "";
  let isInQuotes = false;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const rows = [];
    for (const [token] of piece.value.matchAll(/[",\n]|[^",\n]+/g)) {
      if (isInQuotes || (token !== "," && token !== "\n")) {
        isInQuotes = isInQuotes !== (token === '"');
        field += token;
        continue;
      }
      row.push(field.startsWith('"') ? field.slice(1, -1).replace(/""/g, '"') : field || null);
      field = "";
      if (token === "\n") {
        rows.push(row);
        row = [];
      }
    }
    yield rows;
  }
}

// A spreadsheet would run text that starts like a formula, so an apostrophe goes before it.
function spreadsheetField(value) {
  if (value === null || /^-?\d[\d.:]*(e[+-]?\d+)?$/.test(value)) {
    return value || "";
  }
  return `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replace(/"/g, '""')}"`;
}

export async function spreadsheetOf(response) {
  const parts = ["\ufeff"]; // Without this mark, Excel does not read the file as UTF-8.
  for await (const rows of readRows(response)) {
    parts.push(new Blob(rows.map((row) => `${row.map(spreadsheetField).join(",")}\r\n`)));
  }
  return new Blob(parts, { type: "text/csv" });
}
