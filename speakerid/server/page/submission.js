// Audio on its way into the model. If it is refused, it stays on the page.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { button, h } from "./dom.js";
import { download } from "./files.js";
import { counted, duration } from "./format.js";
import { refreshRoster } from "./roster.js";

const LITTLE_SECONDS = 10;

const unsaved = new Set();
let queue = Promise.resolve();

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

/**
 * Enrol files, or the `spans` of one, and show how that goes in `list`. `recorded` marks audio
 * that exists nowhere else. onEnrolled gets the name as stored.
 */
export function submit(list, submission) {
  for (const old of list.querySelectorAll(".good")) old.remove();
  send(list, submission);
}

function send(list, { name, files, spans, recorded, onEnrolled, again }) {
  const source = recorded ? "the microphone" : files.length > 1 ? counted(files.length, "file") : files[0].name;
  const item = list.appendChild(h("li", { tabIndex: -1 }));
  if (recorded) unsaved.add(item);

  function show(kind, ...content) {
    const focused = item.contains(document.activeElement);
    item.className = `notice stack ${kind}`;
    item.replaceChildren(...content);
    if (focused) item.focus();
    if (kind) item.scrollIntoView({ block: "nearest" });
  }

  function attempt(force) {
    const progress = h("progress", { ariaLabel: "Enrolling" });
    show("", h("p", `Enrolling ${name} from ${source}…`), progress);
    const onUpload = (share) => (share < 1 ? (progress.value = share) : progress.removeAttribute("value"));
    queue = queue.then(() => api.enrol(name, files, { force, spans, onUpload })).then(accepted, refused);
  }

  function accepted({ speaker, used, speech_seconds: seconds, failed, mixed, warnings }) {
    unsaved.delete(item);
    if (again && !used) return item.remove();
    const text = used
      ? `Added ${duration(seconds)} of speech to ${speaker}.`
      : `${speaker} has this audio already, so it counts once.`;
    const tip = used && seconds < LITTLE_SECONDS && " About 30 s in all is recognised far more often.";
    const others = mixed.length && " There were several voices, and only the main one was taken.";
    show("good", h("p", text, others, tip), ...warnings.map((warning) => h("p", warning)));
    if (failed.length) oneByOne();
    onEnrolled?.(speaker);
    refreshRoster();
  }

  /** Files are judged together. To tell which of them were left out, and why, each goes again. */
  function oneByOne() {
    for (const file of files) send(list, { name, files: [file], onEnrolled, again: true });
  }

  function refused({ code, message }) {
    if (files.length > 1 && ["audio", "no_speech"].includes(code)) {
      item.remove();
      return oneByOne();
    }
    const wrongVoice = code === "wrong_voice";
    const hopeless = ["audio", "no_speech", "too_large", "too_long"].includes(code);
    show("bad", h("strong", `Not enrolled from ${source}`), h("p", message), h("div.row",
      wrongVoice && button("small", "Enrol anyway", () => attempt(true)),
      !wrongVoice && !hopeless && button("small", "Try again", () => attempt(false)),
      !hopeless && button("small", "Use another name", renamed),
      recorded && button("small", "Save the audio", () => download(files[0], files[0].name)),
      button("small", recorded ? "Discard" : "Dismiss", () => {
        unsaved.delete(item);
        item.remove();
      })));
  }

  async function renamed() {
    const field = { value: name, maxLength: 256, ariaLabel: "Name" };
    const wanted = await ask({ title: "Whose voice is this?", action: "Enrol", field });
    if (wanted === null) return;
    name = wanted;
    attempt(false);
  }

  attempt(false);
}
