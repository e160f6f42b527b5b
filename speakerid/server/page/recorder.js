// Recording someone who reads the text, until the service has heard enough speech.

import { $, tell } from "./dom.js";
import { clock } from "./format.js";
import { levelMeter } from "./level.js";
import { openMicrophone } from "./microphone.js";
import { openStream } from "./stream.js";

// In steps of 0.1 s, the length of a block of samples and of a decision.
const ENOUGH = 200;
const PLENTY = 350;
const PATIENCE = 150; // Without speech, so that a forgotten microphone is not left on.
const LONGEST = 1200;

const OFFLINE = "The connection to speakerid is lost, but the recording goes on. Finish the text, then press Stop.";

const meter = levelMeter($("recorder-level"));
const warn = (message) => tell($("enrol-notice"), "bad", message ?? "");
const guard = (event) => event.preventDefault();

function display(recording, name) {
  $("enrol-title").textContent = recording ? `Recording ${name}` : "Add a voice";
  $("recorder").hidden = !recording;
  $("enrol-ways").hidden = recording;
  document.querySelector("nav [href='#people']").classList.toggle("live", recording);
  (recording ? addEventListener : removeEventListener)("beforeunload", guard);
}

/** Resolves to {blocks, rate}, or to null if discarded. Rejects if there is no microphone. */
export async function record(name) {
  const { promise: finished, resolve: finish } = Promise.withResolvers();
  const blocks = [];
  let speech = 0, pause = 0, lost = null;

  const microphone = await openMicrophone({
    onSamples(samples) {
      stream.send(samples);
      meter.add(samples);
      if (blocks.push(samples) >= LONGEST) finish(true);
      showProgress();
    },
    onMuted: warn,
    onLost(message) {
      lost = message;
      finish(true);
    },
  });
  const stream = openStream(microphone.rate, {
    onDecision({ status }) {
      pause = status === "no_speech" ? pause + 1 : 0;
      if (!pause) speech += 1;
      const done = speech >= (pause ? ENOUGH : PLENTY); // Nobody is cut off in mid-sentence.
      if (done || pause >= PATIENCE) finish(true);
    },
    onTrouble: (message) => warn(message && OFFLINE),
  });

  function showProgress() {
    $("recorder-progress").value = speech / ENOUGH;
    const heard = speech < ENOUGH ? `${Math.floor(speech / 10)} of ${ENOUGH / 10} s of speech` : "That is enough";
    $("recorder-count").textContent = `${heard} · ${clock(blocks.length / 10)}`;
  }

  meter.clear();
  showProgress();
  display(true, name);
  $("recorder-done").onclick = () => finish(true);
  $("recorder-cancel").onclick = () => finish(false);
  $("recorder-done").focus({ preventScroll: true });
  $("enrol").scrollIntoView({ block: "nearest" });
  const keep = await finished;
  microphone.close();
  stream.close();
  display(false);
  warn(lost);
  return keep ? { blocks, rate: microphone.rate } : null;
}
