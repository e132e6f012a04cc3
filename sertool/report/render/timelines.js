// A recording's timeline: a lane for each speaker, the ratings below it, and the list of utterances.
const LANE_WIDTH = 1000, MIN_BAR_WIDTH = 2, CURVE_BIN_COUNT = 125, MAX_OPEN_TRANSCRIPT_LENGTH = 1000;
const SVG_ATTRIBUTES = {viewBox: `0 0 ${LANE_WIDTH} 100`, preserveAspectRatio: "none", role: "img"};
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const playhead = createElement("div", {class: "playhead"});
let playingUtterances = [];

function createTimeline(recording, lanes) {
  const duration = recording.duration || 1;
  const details = [recording.duration && formatTime(duration), recording.date, recording.status, recording.run];
  const container = createElement("div", {class: "lanes"});
  for (const lane of lanes) {
    container.append(createElement("small", {}, lane.label), createLane(recording, lane, duration));
    if (data.ratings.length) container.append(createCurves(getUtterances(lane), duration));
  }
  const utterances = lanes.flatMap(getUtterances).sort((first, second) => first.start - second.start);
  return createElement(
    "figure", {class: "card timeline", id: `recording-${recording.index}`},
    createElement("figcaption", {}, createElement("b", {}, recording.name), " ",
      createElement("small", {}, details.filter(Boolean).join(" · "))),
    container, createAxis(duration), createTranscript(recording, utterances),
  );
}

function createLane(recording, lane, duration) {
  const svg = createElement("svg", {...SVG_ATTRIBUTES, class: "lane", "aria-label": `Emotions over time ${lane.label}`});
  const wrapper = createElement("div", {}, svg), utteranceByBar = new Map();
  // The rarest class is drawn last, so that one angry utterance shows in ten hours.
  const getShare = utterance => lane.values[utterance.classIndex] ?? 100;
  for (const utterance of [...getUtterances(lane)].sort((first, second) => getShare(second) - getShare(first))) {
    const height = utterance.confidence < 0 ? 100 : Math.max(utterance.confidence, 10);
    const width = Math.max(LANE_WIDTH * (Math.min(utterance.end, duration) - utterance.start) / duration, MIN_BAR_WIDTH);
    const x = Math.min(LANE_WIDTH * utterance.start / duration, LANE_WIDTH - MIN_BAR_WIDTH);
    utterance.bar = svg.appendChild(createElement("rect", {x, y: 100 - height, width, height, fill: utterance.color}));
    utteranceByBar.set(utterance.bar, utterance);
  }
  svg.addEventListener("pointerover", event => {
    const utterance = utteranceByBar.get(event.target);
    wrapper.title = utterance ? `${formatTime(utterance.start)} ${utterance.label}\n${utterance.text}`.trim() : "";
  });
  svg.addEventListener("click", event => {
    const box = svg.getBoundingClientRect(), time = duration * Math.max(event.clientX - box.left, 0) / box.width;
    playSpan(recording, utteranceByBar.get(event.target) ?? findUtterances([lane], time)[0] ?? {start: time});
  });
  return wrapper;
}

function createCurves(utterances, duration) {
  const curves = data.ratings.map(({color}, ratingIndex) => {
    const bins = [];
    for (const {start, end, ratings} of utterances.filter(utterance => utterance.ratings[ratingIndex] >= 0)) {
      const position = (start + Math.min(end, duration)) / 2 / duration;
      const bin = bins[Math.floor(position * CURVE_BIN_COUNT)] ??= {position: 0, rating: 0, count: 0};
      bin.position += position;
      bin.rating += ratings[ratingIndex];
      bin.count += 1;
    }
    const points = Object.values(bins).map(bin => `${LANE_WIDTH * bin.position / bin.count} ${100 - bin.rating / bin.count}`);
    return createElement("path", {stroke: color, d: points.length ? `M${points.join("L")}h0` : ""});  // h0 draws a lone point
  });
  return createElement("svg", {...SVG_ATTRIBUTES, class: "curves", "aria-label": "Ratings over time"}, ...curves);
}

function createAxis(duration) {
  const step = TICK_STEPS.find(step => duration / step <= 7) ?? 3600 * Math.floor(duration / (6 * 3600));
  const axis = createElement("div", {class: "axis"});
  for (let time = 0; time < 0.88 * duration; time += step) {
    axis.append(createElement("small", {style: `left:${100 * time / duration}%`}, formatTime(time)));
  }
  return axis;
}

function createTranscript(recording, utterances) {
  const hasText = utterances.some(utterance => utterance.text), list = createElement("div", {class: "transcript"});
  const summary = createElement("summary", {}, `${hasText ? "Transcript" : "Utterances"} (${utterances.length})`);
  const details = createElement("details", {}, summary, list);
  function fillList() {
    for (const utterance of list.hasChildNodes() ? [] : utterances) {
      utterance.button = list.appendChild(createElement(
        "button", {type: "button"},
        createElement("small", {}, formatTime(utterance.start)), createElement("small", {}, utterance.lane.label),
        createElement("span", {}, createElement("i", {style: `background:${utterance.color}`}), utterance.label),
        createElement("span", {dir: "auto"}, utterance.text),
      ));
      utterance.button.addEventListener("click", () => playSpan(recording, utterance));
    }
  }
  details.addEventListener("toggle", fillList);
  details.open = hasText && utterances.length <= MAX_OPEN_TRANSCRIPT_LENGTH;
  if (details.open) fillList();
  return details;
}

function findUtterances(lanes, time) {
  return lanes.flatMap(lane => getUtterances(lane).filter(({start, end}) => start <= time && time < end));
}

function showPlayhead(recording, time) {
  const container = document.querySelector(`#recording-${recording.index} .lanes`);
  if (!container) playhead.remove();
  else if (playhead.parentNode !== container) container.append(playhead);
  playhead.style.left = `${Math.min(100 * time / (recording.duration || 1), 100)}%`;

  const previousUtterances = playingUtterances;
  playingUtterances = findUtterances(recording.lanes, time);
  for (const utterance of [...previousUtterances, ...playingUtterances]) {
    for (const element of [utterance.bar, utterance.button]) {
      element?.classList.toggle("playing", playingUtterances.includes(utterance));
    }
  }
  // Only the transcript scrolls, never the page.
  const button = playingUtterances.find(utterance => !previousUtterances.includes(utterance))?.button;
  if (button) {
    const list = button.parentNode, top = button.offsetTop - list.scrollTop;
    if (top < 0 || top + button.offsetHeight > list.clientHeight) list.scrollTop = button.offsetTop;
  }
}
