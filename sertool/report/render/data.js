// The data from recordings_page.py, and how its values are displayed.
const data = JSON.parse(document.getElementById("report-data").textContent);
data.recordings.forEach((recording, index) => { recording.index = index; });

function getUtterances(lane) {
  if (lane.parsedUtterances) return lane.parsedUtterances;
  const numbers = JSON.parse(lane.utterances), stride = 4 + data.ratings.length;
  return lane.parsedUtterances = Array.from({length: numbers.length / stride}, (_, index) => {
    const [start, duration, classIndex, confidence, ...ratings] = numbers.slice(index * stride, (index + 1) * stride);
    const {name, color} = data.classes[classIndex] ?? {name: "speech", color: "#8793a1"};
    return {
      start: start / 100, end: duration < 0 ? Infinity : (start + duration) / 100,
      classIndex, confidence, ratings, color, lane,
      label: confidence < 0 ? name : `${name} ${confidence}%`, text: lane.texts[index] ?? "",
    };
  });
}

function formatTime(seconds) {
  const minutes = Math.floor(seconds / 60), padNumber = number => String(Math.floor(number)).padStart(2, "0");
  const prefix = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padNumber(minutes % 60)}`;
  return `${prefix}:${padNumber(seconds % 60)}`;
}

// Children that are strings become text nodes, so names and transcripts are never parsed as HTML.
function createElement(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "rect", "path"].includes(tag);
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
