// The Recording screen: send a file, follow the work, show the result and hand it out.

import * as api from "./api.js";
import { $, button, h, setText, tell } from "./dom.js";
import { acceptFiles, download, splitName } from "./files.js";
import { clock, counted } from "./format.js";
import * as player from "./player.js";
import { onRoster, refreshRoster } from "./roster.js";
import { drawTimeline, movePlayhead } from "./timeline.js";
import { findVoices, listVoices } from "./voices.js";

const MOST_VOICES = 20;

const notice = $("recording-notice");
let shown = null, work = null;

acceptFiles($("recording-drop"), $("recording-file"), $("recording-screen"), ([file]) => analyse(file));
acceptFiles($("transcript-drop"), $("transcript-file"), $("transcript-drop"), ([file]) => offer(file));
for (const format of ["rttm", "csv"]) {
  $(`get-${format}`).onclick = () => {
    tell($("export-notice"));
    handOut(api.convert(shown.turns, format), `${splitName(shown.file.name)[0]}.${format}`);
  };
}
$("another").onclick = () => $("recording-file").click();
$("working-cancel").onclick = () => work.abort();
$("voice-count").append(h("option", { value: "" }, "Count automatically"), ...Array.from(
  { length: MOST_VOICES }, (_, at) => h("option", { value: at + 1 }, `Exactly ${counted(at + 1, "voice")}`)));
$("voice-count").onchange = ({ target }) => analyse(shown.file, target.value);

onRoster((people, renamed) => {
  if (!shown) return;
  const names = new Set(people.map((person) => person.speaker));
  for (const turn of [...shown.turns, ...shown.clean]) {
    if (turn.speaker === renamed?.from) turn.speaker = turn.label = renamed.to;
    if (!names.has(turn.speaker)) turn.speaker = null;
  }
  draw();
});

function display(id) {
  for (const part of ["recording-drop", "working", "result"]) $(part).hidden = part !== id;
}

function showProgress(stage, share) {
  setText($("working-stage"), stage);
  if (share < 1) $("working-progress").value = share;
  else $("working-progress").removeAttribute("value");
}

async function analyse(file, speakers = "") {
  work?.abort();
  const mine = (work = new AbortController());
  player.pause();
  tell(notice);
  $("working-name").textContent = file.name;
  showProgress("Sending…", 0);
  display("working");
  $("working-cancel").focus();
  try {
    const { seconds, turns, clean, warnings } = await api.diarize(file, {
      speakers,
      signal: mine.signal,
      onUpload: (share) => showProgress("Sending…", share),
      onProgress: ({ seconds, total }) => showProgress("Finding the voices…", seconds / total),
    });
    await refreshRoster();
    tell(notice, "", warnings.join(" "));
    if (turns.length) open({ file, seconds, turns, clean, speakers, spare: new Map() });
    else tell(notice, "bad", `${file.name} holds no speech: choose another recording.`);
  } catch ({ code, message }) {
    const passing = ["lost", "busy", "stopping", "stalled"].includes(code);
    const retry = passing ? button("small", "Try again", () => analyse(file, speakers)) : "";
    if (code !== "cancelled") tell(notice, "bad", message, retry);
  }
  if (work !== mine) return;
  $("voice-count").value = shown?.speakers ?? "";
  display(shown ? "result" : "recording-drop");
  $(shown ? "play" : "recording-drop").focus();
}

function open(result) {
  shown = result;
  $("result-name").textContent = shown.file.name;
  $("voice-submissions").replaceChildren();
  tell($("export-notice"));
  player.load(shown.file, showTime);
  draw();
}

function draw() {
  shown.voices = findVoices(shown.turns, shown.spare);
  drawTimeline(shown.voices, shown.seconds);
  listVoices(shown, draw);
  showTime($("player").currentTime);
}

function showTime(time) {
  const facts = `${counted(shown.voices.length, "voice")} · ${counted(shown.turns.length, "turn")}`;
  setText($("result-summary"), `${clock(time)} of ${clock(shown.seconds)} · ${facts}`);
  movePlayhead(time);
}

/** A browser may block a download that no click began. Each click takes the names as they are then. */
function offer(transcript) {
  const [stem, suffix] = splitName(transcript.name);
  const named = () => api.label(shown.turns, transcript);
  named().then(() => {
    const get = button("small", "Download with names", () => handOut(named(), `${stem}-named${suffix}`));
    tell($("export-notice"), "good stack", h("p", `${transcript.name} is ready.`), get);
    get.focus();
  }, exportFailed);
}

function handOut(request, name) {
  request.then((blob) => download(blob, name), exportFailed);
}

function exportFailed({ message }) {
  tell($("export-notice"), "bad", message);
}
