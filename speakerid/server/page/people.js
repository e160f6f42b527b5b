// The list of enrolled people: their recordings, renaming and removing.

import * as api from "./api.js";
import { hueOf, tint } from "./colours.js";
import { ask } from "./dialog.js";
import { $, button, h, icon, tell } from "./dom.js";
import { clock, counted, duration } from "./format.js";
import { noteRenaming, onRoster, refreshRoster } from "./roster.js";

const list = $("people-list");
const opened = new Set();

onRoster((people) => {
  $("welcome").hidden = people.length > 0;
  list.replaceChildren(...people.map(personRow));
});

function personRow({ speaker: name, speech_seconds: seconds, clips }) {
  const recordings = h("ul.list", { ariaLabel: `Recordings of ${name}` });
  const [{ segment: initial }] = new Intl.Segmenter().segment(name);
  const details = h("details", { open: opened.has(name), person: name },
    h("summary",
      h("span.avatar", { ariaHidden: "true" }, initial.toUpperCase()),
      h("div.grow",
        h("div.name", { title: name }, name),
        h("div.quiet", `${duration(seconds)} of speech · ${counted(clips, "recording")}`)),
      icon("open")),
    h("div.details.stack", recordings, h("div.row",
      button("small", "Add audio", () => addTo(name)),
      button("small", "Rename", () => rename(name)),
      button("small.danger", "Remove person", () => remove(name)))));
  details.ontoggle = async () => {
    if (!details.open) return opened.delete(name);
    opened.add(name);
    const found = await api.recordings(name).catch(report);
    recordings.replaceChildren(...(found ?? []).map((one) => recordingRow(name, one, found.length)));
  };
  return tint(h("li", details), hueOf(name));
}

function recordingRow(name, { recording, file, start, end, speech_seconds: seconds }, count) {
  const title = file?.split(/[\\/]/).at(-1) ?? `Recording ${recording}`;
  const span = start > 0 && `, ${clock(start)} to ${clock(end)}`;
  const onclick = () => (count > 1 ? removeRecording(name, recording, title) : remove(name));
  return h("li",
    h("span.grow", title, span),
    h("span.quiet.figure", duration(seconds)),
    button("small", "Remove", onclick, { ariaLabel: `Remove ${title}` }));
}

function addTo(name) {
  $("enrol-name").value = name;
  $("record").focus();
}

async function rename(name) {
  const field = { value: name, maxLength: 256, ariaLabel: "New name" };
  const wanted = await ask({ title: `Rename ${name}`, action: "Rename", field });
  if (wanted === null || wanted === name) return;
  await change(async () => {
    const { speaker } = await api.rename(name, wanted);
    noteRenaming(name, speaker);
    opened.add(speaker);
    return speaker;
  });
}

async function remove(name) {
  const text = "Their voiceprint is deleted from the model. This cannot be undone.";
  if (!(await ask({ title: `Remove ${name}?`, text, action: "Remove" }))) return;
  await change(() => api.remove(name).then(() => null));
}

async function removeRecording(name, number, title) {
  const text = `${name} stays enrolled with the other recordings.`;
  if (!(await ask({ title: `Remove ${title}?`, text, action: "Remove" }))) return;
  await change(() => api.remove(name, number).then(() => name));
}

/** Make a change, and put the focus on the person whose name it resolves to. */
async function change(request) {
  tell($("people-notice"));
  list.inert = true; // Recordings go by number, and the numbers are about to shift.
  const name = await request().catch(report);
  await refreshRoster();
  list.inert = false;
  const row = [...list.querySelectorAll("details")].find((details) => details.person === name);
  (row?.firstChild ?? $("enrol-name")).focus();
}

function report(error) {
  tell($("people-notice"), "bad", error.message);
}
