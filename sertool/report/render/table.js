// The table of recordings: filtering, sorting and paging. Only the current page is in the DOM.
const PAGE_SIZE = 20, MAX_HORIZONTAL_HEADING_COUNT = 7;
const table = document.getElementById("recording-table");
const [nameFilter, emotionFilter, speakerFilter] = ["name", "emotion", "speaker"].map(
  name => document.getElementById(`${name}-filter`));
const collator = new Intl.Collator(undefined, {numeric: true});
// `direction` is that of the first click: 1 is ascending.
const columns = [
  {name: "file", kind: "text", direction: 1, getValue: recording => recording.name},
  {name: "date", kind: "text", direction: -1, getValue: recording => recording.timestamp},
  {name: "speaker", kind: "text", direction: 1, getValue: (_, lane) => lane.label || null},
  {name: "speech", kind: "", direction: -1, getValue: (_, lane) => lane.speech},
  ...[...data.classes, ...data.ratings].map(({name}, index) => (
    {name, kind: "value", direction: -1, getValue: (_, lane) => lane.values[index]})),
];
const valueColumns = columns.filter(column => column.kind === "value");
// The data arrive in this order, with equal shares ranked by the mean score.
let sortColumn = valueColumns.find(column => column.name === data.sort) ?? columns[0];
let sortDirection = sortColumn.direction, pageIndex = 0, matches = [];

function compareValues(first, second) {
  if (first === null || second === null) return (first === null) - (second === null);
  return sortDirection * (typeof first === "string" ? collator.compare(first, second) : first - second);
}

function updateMatches() {
  const normalizeName = name => name.normalize().toLowerCase(), query = normalizeName(nameFilter.value.trim());
  const emotion = emotionFilter.value, speaker = speakerFilter.value;
  matches = [];
  for (const recording of data.recordings) {
    if (query && !normalizeName(recording.name).includes(query)) continue;
    const lanes = recording.lanes.filter(lane => (!emotion || lane.values[emotion] > 0) && (!speaker || lane.speaker === speaker));
    const [sortKey] = lanes.map(lane => sortColumn.getValue(recording, lane)).sort(compareValues);
    if (lanes.length) matches.push({recording, lanes, sortKey});
  }
  matches.sort((first, second) => compareValues(first.sortKey, second.sortKey));
  showPage(0);
}

function createValueCell(value, index) {
  const attributes = {class: "value", "data-label": valueColumns[index].name};
  if (value === null) return createElement("td", attributes);
  if (index >= data.classes.length) return createElement("td", attributes, value.toFixed(2));
  const text = value && value < 0.95 ? Math.max(value, 0.01).toPrecision(1) : value.toFixed(0);
  return createElement("td", {...attributes, class: `value ${value ? "shaded" : "zero"}`, style: `--shade:${value / 100}`}, text);
}

function hasUtterances(lane) {
  return getUtterances(lane).length > 0;
}

function createRows({recording, lanes}) {
  const hasSpeech = lanes.some(hasUtterances);
  const name = hasSpeech ? createElement("a", {href: `#recording-${recording.index}`}, recording.name) : recording.name;
  const remarks = [recording.status || (hasSpeech ? "" : "no speech"), recording.run].filter(Boolean).join(", ");
  const heading = [name, ...(remarks ? [" ", createElement("small", {}, `(${remarks})`)] : [])];
  return createElement("tbody", {}, ...lanes.map((lane, index) => createElement(
    "tr", {},
    createElement("th", {class: "text", scope: "rowgroup"}, ...(index ? [] : heading)),
    createElement("td", {class: "text date"}, ...(index ? [] : [recording.date || "-"])),
    createElement("td", {class: "text"}, lane.label),
    createElement("td", {}, lane.speech === null || !hasUtterances(lane) ? "" : formatTime(lane.speech + 0.5)),
    ...lane.values.map(createValueCell),
  )));
}

function showPage(index) {
  pageIndex = index;
  const start = index * PAGE_SIZE, visible = matches.slice(start, start + PAGE_SIZE), end = start + visible.length;
  table.replaceChildren(table.tHead, ...visible.map(createRows));
  for (const column of columns) {
    column.heading.ariaSort = column !== sortColumn ? null : sortDirection > 0 ? "ascending" : "descending";
  }
  const [first, last, total] = [start + 1, end, matches.length].map(count => count.toLocaleString("en"));
  document.getElementById("page-status").textContent = matches.length ? `${first} to ${last} of ${total}` : "No recording matches";
  document.getElementById("previous-page").disabled = index === 0;
  document.getElementById("next-page").disabled = end >= matches.length;
  document.getElementById("timeline-list").replaceChildren(...visible.filter(({lanes}) => lanes.some(hasUtterances)).map(
    ({recording, lanes}) => createTimeline(recording, lanes)));
  followPlayback();
}

// A link may point to a timeline that is on another page, or is filtered out.
function revealTimeline(hash) {
  const recording = data.recordings[hash.match(/^#recording-(\d+)$/)?.[1]];
  if (!recording || document.querySelector(hash)) return;
  const findPosition = () => matches.findIndex(match => match.recording === recording);
  if (findPosition() < 0) {
    nameFilter.value = emotionFilter.value = speakerFilter.value = "";
    updateMatches();
  }
  showPage(Math.floor(findPosition() / PAGE_SIZE));
  document.querySelector(hash)?.scrollIntoView();
}

function sortByColumn(column, direction = column.direction) {
  [sortColumn, sortDirection] = [column, direction];
  updateMatches();
}

for (const column of columns) {
  const button = createElement("button", {type: "button"}, column.name);
  button.addEventListener("click", () => {
    sortByColumn(column, column === sortColumn ? -sortDirection : column.direction);
    button.focus();
  });
  column.heading = table.tHead.rows[0].appendChild(createElement("th", {scope: "col", class: column.kind}, button));
}
table.classList.toggle("many-columns", valueColumns.length > MAX_HORIZONTAL_HEADING_COUNT);
data.classes.forEach(({name}, index) => emotionFilter.add(new Option(name, index)));
const speakers = new Set(data.recordings.flatMap(recording => recording.lanes.map(lane => lane.speaker)));
for (const speaker of [...speakers].filter(Boolean).sort(collator.compare)) speakerFilter.add(new Option(speaker, speaker));

nameFilter.addEventListener("input", updateMatches);
speakerFilter.addEventListener("change", updateMatches);
emotionFilter.addEventListener("change", () => emotionFilter.value ? sortByColumn(valueColumns[emotionFilter.value]) : updateMatches());
document.getElementById("previous-page").addEventListener("click", () => showPage(pageIndex - 1));
document.getElementById("next-page").addEventListener("click", () => showPage(pageIndex + 1));
document.addEventListener("click", event => revealTimeline(event.target.closest("a")?.hash ?? ""));
window.addEventListener("hashchange", () => revealTimeline(location.hash));
updateMatches();
revealTimeline(location.hash);
