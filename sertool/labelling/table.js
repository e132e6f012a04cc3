// labels.csv. Each clip's `csvPrefix` already holds every column except `emotion` and `rater`.
function quoteCell(text) {
  // A leading apostrophe stops a spreadsheet from evaluating the cell. `fetch` removes it.
  return `"${text.replace(/^[-=+@]/, "'$&").replaceAll('"', '""')}"`;
}

function buildTable({ csvHeader, clips }, answers, rater) {
  const rows = clips.map(({ csvPrefix }, index) =>
    answers.get(index) ? `${csvPrefix},${quoteCell(answers.get(index))},${rater}\n` : "",
  );
  return csvHeader + rows.join("");
}

function downloadTable(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
}
