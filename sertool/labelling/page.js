// Rendering, playback and input. Text from the data is only ever inserted as text nodes.
const CLASS_KEYS = "1234567890abcefghijklmopqrtvwxyz"; // d, n, s and u are in ACTION_KEYS
const ACTION_KEYS = { " ": "play", s: "skip", u: "undo", n: "new-class", d: "save" };

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const audio = getElement("audio");
const dialog = getElement("class-dialog");
const progress = new Progress(data.storageKey, () =>
  showWarning("This browser does not let the page store progress. Save labels.csv before you reload or close it."),
);
let currentIndex = -1; // -1 when every clip is answered

function showWarning(text) {
  Object.assign(getElement("warning"), { textContent: text, hidden: false });
}

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function getClasses() {
  return [...new Set([...data.classes, ...progress.state.customClasses])];
}

function findUnansweredIndex() {
  const answers = progress.getAnswers();
  return data.clips.findIndex((_, index) => !answers.has(index));
}

function playClip() {
  audio.currentTime = 0;
  audio.play().catch((error) => {
    // An AbortError means that the next clip was loaded first.
    if (error.name === "NotSupportedError") showWarning("This browser cannot play MP3 audio.");
  });
}

function showClip(index, { autoplay = true } = {}) {
  currentIndex = index;
  audio.pause();
  getElement("playback").value = 0;
  getElement("current").hidden = index < 0;
  getElement("finished").hidden = index >= 0;
  if (index >= 0) {
    const clip = data.clips[index];
    getElement("position").textContent = `Clip ${index + 1} of ${data.clips.length}`;
    Object.assign(getElement("title"), { textContent: clip.title, title: clip.title });
    getElement("transcript").textContent = clip.text;
    audio.src = clip.audio;
    if (autoplay) playClip();
  }
  renderButtons();
  renderAnswers();
}

function answerClip(label) {
  if (currentIndex < 0) return;
  progress.addAnswer(currentIndex, label, label !== null && !getClasses().includes(label));
  showClip(findUnansweredIndex());
}

function renderButtons() {
  const buttons = getClasses().map((name, index) => {
    const hint = CLASS_KEYS[index] ? [createElement("kbd", CLASS_KEYS[index].toUpperCase()), " "] : [];
    return Object.assign(createElement("button", ...hint, name), { onclick: () => answerClip(name) });
  });
  getElement("classes").replaceChildren(...buttons);
  for (const id of ["play", "skip", "new-class"]) getElement(id).disabled = currentIndex < 0;
  for (const id of ["undo", "reset"]) getElement(id).disabled = !progress.state.history.length;
  getElement("save").disabled = ![...progress.getAnswers().values()].some(Boolean);
}

function createAnswerItem([index, label]) {
  const { title, prediction, confidence } = data.clips[index];
  const percentage = confidence === null ? "" : ` ${Math.round(100 * confidence)} %`;
  // A skipped clip can still be labelled, so its prediction stays hidden.
  const modelAnswer = label && prediction ? ` · model: ${prediction}${percentage}` : "";
  const button = createElement("button", createElement("b", label ?? "skipped"), modelAnswer);
  button.append(createElement("small", `${index + 1}. ${title}`));
  button.onclick = () => {
    showClip(index);
    getElement("current").scrollIntoView({ block: "nearest" });
  };
  return createElement("li", button);
}

function renderAnswers() {
  const answers = [...progress.getAnswers()];
  const labelled = answers.filter(([, label]) => label);
  const predicted = labelled.filter(([index]) => data.clips[index].prediction);
  const agreeCount = predicted.filter(([index, label]) => data.clips[index].prediction === label).length;
  const [skipCount, remainingCount] = [answers.length - labelled.length, data.clips.length - answers.length];
  getElement("counts").textContent = `${labelled.length} labelled, ${skipCount} skipped, ${remainingCount} left`;
  Object.assign(getElement("progress"), { max: data.clips.length, value: answers.length });
  getElement("agreement").textContent =
    (predicted.length ? `The model agrees on ${agreeCount} of ${predicted.length}. ` : "") +
    (answers.length ? "Select an answer to replay or change it." : "None yet.");
  getElement("answers").replaceChildren(...answers.reverse().map(createAnswerItem));
}

function handleKey(event) {
  if (dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const classIndex = [...CLASS_KEYS].indexOf(key);
  const button = key in ACTION_KEYS ? getElement(ACTION_KEYS[key]) : getElement("classes").children[classIndex];
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click(); // a held key must not label clips that were never played
}

getElement("play").onclick = playClip;
getElement("skip").onclick = () => answerClip(null);
getElement("undo").onclick = () => showClip(progress.undoAnswer());
getElement("save").onclick = () => downloadTable(buildTable(data, progress.getAnswers(), progress.state.rater));
getElement("reset").onclick = () => {
  if (!confirm("Delete all answers on this page? Saved files are not affected.")) return;
  progress.reset();
  showClip(0, { autoplay: false });
};
getElement("new-class").onclick = () => {
  getElement("class-name").value = "";
  dialog.showModal();
};
getElement("cancel-class").onclick = () => dialog.close();
dialog.onsubmit = (event) => {
  event.preventDefault();
  dialog.close();
  const name = getElement("class-name").value.trim().toLowerCase().replace(/\s+/g, " ");
  if (name) answerClip(name);
};
audio.ontimeupdate = () => (getElement("playback").value = audio.currentTime / audio.duration || 0);
addEventListener("keydown", handleKey);
// Another tab with the same page has answered a clip.
addEventListener("storage", ({ key }) => {
  if (key !== data.storageKey) return;
  progress.load();
  showClip(findUnansweredIndex(), { autoplay: false });
});
showClip(findUnansweredIndex(), { autoplay: false });
