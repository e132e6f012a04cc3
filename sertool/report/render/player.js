// One audio element for the page. It plays an embedded clip if the utterance has one, and otherwise the linked file.
const audio = document.querySelector("#player audio");
const playerError = document.getElementById("player-error");
const MIME_TYPES = {
  wav: "audio/wav", mp3: "audio/mpeg", flac: "audio/flac", ogg: "audio/ogg", oga: "audio/ogg", opus: "audio/ogg",
  m4a: "audio/mp4", m4b: "audio/mp4", mp4: "video/mp4", m4v: "video/mp4", mov: "video/mp4", aac: "audio/aac",
  webm: "video/webm", weba: "audio/webm", mkv: "video/webm", mka: "audio/webm",
};
let playback = null;  // the recording, and the times in it at which the source starts and playing starts and stops

function playSpan(recording, {start, end = Infinity, clip = null}) {
  playback = {recording, offset: clip ? start : 0, start, end};
  const title = document.getElementById("player-title");
  title.textContent = `${recording.name} at ${formatTime(start)}`;
  title.href = `#recording-${recording.index}`;
  document.getElementById("player").hidden = false;
  playerError.textContent = "";
  const url = clip ?? recording.url;
  if (audio.getAttribute("src") !== url || audio.error) audio.src = url;
  if (audio.readyState) seekToStart();
  audio.play().catch(() => {});  // the error event reports a failure, and another click may interrupt this one
}

function seekToStart() {
  audio.currentTime = playback.start - playback.offset;
}

function followPlayback() {
  if (!playback || !audio.readyState) return;
  const time = playback.offset + audio.currentTime;
  if (time >= playback.end) {
    if (!audio.seeking) audio.pause();
    playback.end = Infinity;  // pressing play continues with the rest of the recording
  }
  showPlayhead(playback.recording, time);
}

let animationFrame = 0;
function followEachFrame() {
  cancelAnimationFrame(animationFrame);
  followPlayback();
  if (!audio.paused) animationFrame = requestAnimationFrame(followEachFrame);
}

// A browser gives a local page the same error code for a missing file and for an unsupported one.
function describeAudioError({name, url}) {
  const suffix = url.split(".").pop().toLowerCase(), advice = "With --embed-audio, the moments play anywhere.";
  if (!audio.canPlayType(MIME_TYPES[suffix] ?? `audio/${suffix}`)) {
    return `This browser cannot play the format of ${name}. ${advice}`;
  }
  return `Cannot play ${name}: the file is missing or was moved from ${url.slice(2).replaceAll("%20", " ")} (relative to this page), `
    + `or this browser lacks its codec. ${advice}`;
}

audio.addEventListener("loadedmetadata", seekToStart);
audio.addEventListener("playing", followEachFrame);
audio.addEventListener("timeupdate", followPlayback);  // a background tab gets no animation frames
audio.addEventListener("seeking", followPlayback);
audio.addEventListener("error", () => { playerError.textContent = describeAudioError(playback.recording); });

data.moments.forEach((moment, index) => {
  const recording = data.recordings[moment.recording];
  const utterance = getUtterances(recording.lanes[moment.lane])[moment.index];
  utterance.clip = moment.clip;
  document.querySelectorAll(".moments .play")[index].addEventListener("click", () => playSpan(recording, utterance));
});
