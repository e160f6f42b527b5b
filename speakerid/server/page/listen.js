// The Listen screen: who speaks now, the recent turns, and talking times.

import { hueOf, tint } from "./colours.js";
import { $, h, icon, setText, tell } from "./dom.js";
import { clock, duration } from "./format.js";
import { levelMeter } from "./level.js";
import { addPicker, openMicrophone } from "./microphone.js";
import { onRoster, refreshRoster } from "./roster.js";
import { openStream } from "./stream.js";

const RECENT = 6;
const UNKNOWN = "Unknown voice";

const toggle = $("listen-toggle");
const meter = levelMeter($("listen-level"));
const warn = (message) => tell($("listen-notice"), "bad", message ?? "");
let session = null, opening = false, hue, lookedUp;
let turns = [], totals = new Map();

onRoster((people) => ($("listen-empty").hidden = people.length > 0));
addPicker($("listen-microphone"), () => session && (stop(), start()));
toggle.onclick = () => (session ? stop() : start());
showState();

async function start() {
  if (opening) return;
  opening = true;
  warn(null);
  const microphone = await openMicrophone({
    onSamples(samples) {
      session.stream.send(samples);
      tint(meter.add(samples), hue);
    },
    onMuted: warn,
    onLost(message) {
      stop();
      warn(message);
    },
  }).catch((error) => warn(error.message));
  opening = false;
  if (!microphone) return;
  const onTrouble = (message) => {
    warn(message);
    if (message) showNow("Not connected");
  };
  session = { microphone, stream: openStream(microphone.rate, { onDecision, onTrouble }) };
  [turns, totals] = [[], new Map()];
  showTurns();
  showState();
}

function stop() {
  session.microphone.close();
  session.stream.close();
  session = null;
  meter.clear();
  showState();
}

function onDecision({ status, speaker, score, turn }) {
  if (speaker !== null && speaker !== lookedUp && hueOf(speaker) === undefined) {
    lookedUp = speaker; // Enrolled from elsewhere, a moment ago.
    refreshRoster();
  }
  if (status === "identified") showNow(speaker, `Score ${score.toFixed(2)}`, speaker);
  else if (status === "unknown") showNow(UNKNOWN, "Not anyone who is enrolled", null);
  else showNow("Listening…", status === "too_short" ? "Someone is speaking" : "");
  if (turn) addTurn(turn);
}

/** The service repeats the latest turn as it grows. */
function addTurn(turn) {
  const earlier = turns[0]?.start === turn.start ? turns.shift() : { end: turn.start };
  turns = [turn, ...turns].slice(0, RECENT);
  totals.set(turn.speaker, (totals.get(turn.speaker) ?? 0) + turn.end - earlier.end);
  if (turn.end !== earlier.end) showTurns();
}

function showState() {
  toggle.replaceChildren(icon(session ? "stop" : "mic"), session ? "Stop" : "Start listening");
  document.querySelector("nav [href='#listen']").classList.toggle("live", Boolean(session));
  showNow(session ? "Listening…" : "Ready", session ? "" : "The microphone is off");
}

/** `speaker` is a name, null for a stranger, or left out when nobody speaks. */
function showNow(text, detail = "", speaker = undefined) {
  hue = hueOf(speaker);
  tint($("stage"), hue).classList.toggle("speaking", speaker !== undefined);
  setText($("now"), text);
  setText($("now-detail"), detail);
}

function showTurns() {
  const row = (speaker, ...cells) =>
    tint(h("li", h("span.dot"), h("span.name", speaker ?? UNKNOWN), cells), hueOf(speaker));
  $("recent").replaceChildren(...turns.map(({ speaker, start, end }) =>
    row(speaker, h("span.quiet.figure.end", `at ${clock(start)}`), h("span.quiet.figure", duration(end - start)))));
  const ranked = [...totals].sort((a, b) => b[1] - a[1]);
  $("totals").replaceChildren(...ranked.map(([speaker, seconds]) => row(speaker,
    h("progress", { value: seconds / (ranked[0][1] || 1), ariaHidden: "true" }),
    h("span.quiet.figure", clock(seconds)))));
}
