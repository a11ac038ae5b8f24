// The SQL editor: its text, its completions and the mark of an error.
import { byId } from "./page.js";

const editor = CodeMirror(byId("editor"), {
  value: sessionStorage.getItem("sql") || "",
  mode: "text/x-pgsql",
  lineNumbers: true,
  lineWrapping: true,
  autofocus: true,
  screenReaderLabel: "SQL",
  extraKeys: {
    "Ctrl-Enter": () => byId("run").click(),
    "Cmd-Enter": () => byId("run").click(),
    "Ctrl-Space": "autocomplete",
    Tab: false, // It moves on to the buttons, as it does elsewhere on the page.
  },
});

export const clearFault = () => editor.getAllMarks().forEach((mark) => mark.clear());

editor.on("change", () => {
  clearFault();
  sessionStorage.setItem("sql", editor.getValue());
});

// Always in quotes, since only the server knows which words are reserved.
export const quoted = (name) => `"${name.replace(/"/g, '""')}"`;

export function insertName(name) {
  editor.replaceSelection(quoted(name));
  editor.focus();
}

export function learnTables(tables) {
  const columnsOf = ({ name, columns = [] }) => [name, columns.map((column) => column.name)];
  editor.setOption("hintOptions", { tables: Object.fromEntries(tables.map(columnsOf)) });
  if (editor.getValue() === "" && tables.length > 0) {
    editor.setValue(`SELECT * FROM ${quoted(tables[0].name)} LIMIT 100`);
  }
}

// Where the last statement between two offsets begins.
function lastStatement(start, end) {
  let found = start;
  let next = null;
  for (let line = 0; line < editor.lineCount(); line++) {
    const lineStart = editor.indexFromPos({ line, ch: 0 });
    for (const token of editor.getLineTokens(line, true)) {
      const offset = lineStart + token.start;
      if (offset < start || offset >= end || token.type === "comment" || !token.string.trim()) {
        continue;
      }
      if (token.type === "punctuation" && token.string.endsWith(";")) {
        next = lineStart + token.end;
      } else if (next !== null) {
        [found, next] = [next, null];
      }
    }
  }
  return found;
}

// The selection, or else all the text, with `prefix` before its last statement. `markFault` takes a
// byte of that SQL, as the server counts them.
export function takeSql(prefix) {
  const text = editor.getValue();
  const [start, end] = editor.somethingSelected()
    ? ["from", "to"].map((side) => editor.indexFromPos(editor.getCursor(side)))
    : [0, text.length];
  const split = lastStatement(start, end);
  const sql = text.slice(start, split) + prefix + text.slice(split, end);

  function markFault(byte) {
    if (editor.getValue() !== text) {
      return;
    }
    const before = new TextDecoder().decode(new TextEncoder().encode(sql).subarray(0, byte));
    let offset = start + before.length;
    offset = offset > split ? Math.max(offset - prefix.length, split) : offset;
    // An error at the end of the text marks its last word.
    offset = Math.min(offset, text.slice(0, end).trimEnd().length - 1);
    const { anchor, head } = editor.findWordAt(editor.posFromIndex(offset));
    editor.markText(anchor, head, { className: "fault" });
    editor.scrollIntoView(anchor);
  }
  return { sql, markFault };
}
