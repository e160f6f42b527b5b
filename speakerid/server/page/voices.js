// The voices of a recording, and giving one a name.

import { hueOf, keepHue, spareHues, tint } from "./colours.js";
import { $, button, h, icon } from "./dom.js";
import { counted, duration } from "./format.js";
import { play } from "./player.js";
import { submit } from "./submission.js";

const MOST_SPANS = 40;
const ENOUGH_SECONDS = 120;

const lengthOf = ({ start, end }) => end - start;
const talkingTime = (turns) => turns.reduce((sum, turn) => sum + lengthOf(turn), 0);
const longestFirst = (turns) => turns.toSorted((a, b) => lengthOf(b) - lengthOf(a));

/** [{label, speaker, hue, turns}], in order of first appearance. `spare` remembers hues by label. */
export function findVoices(turns, spare) {
  const groups = [...Map.groupBy(turns, (turn) => turn.label)];
  const nameless = groups.filter(([, [turn]]) => turn.speaker === null);
  if (!spare.size) spareHues(nameless.length).forEach((hue, at) => spare.set(nameless[at][0], hue));
  return groups.map(([label, own]) => {
    const { speaker } = own[0];
    return { label, speaker, hue: speaker === null ? spare.get(label) : hueOf(speaker), turns: own };
  });
}

/** onNamed is called after a voice was enrolled and its turns have taken the name. */
export function listVoices({ voices, file, clean }, onNamed) {
  const total = talkingTime(voices.flatMap((voice) => voice.turns));
  // What was typed, and the focus, stay when the list is drawn again.
  const inputs = () => [...$("voices").querySelectorAll("input")];
  const typed = new Map(inputs().map((input) => [input.turn, input.value]));
  const focused = $("voices").contains(document.activeElement) && document.activeElement;
  $("voices").replaceChildren(...voices.map((voice) => {
    const own = clean.filter((stretch) => stretch.label === voice.label);
    const best = longestFirst(own.length ? own : voice.turns);
    const seconds = talkingTime(voice.turns);
    const share = `${Math.round((100 * seconds) / total)}%`;
    return tint(h("li",
      button("avatar", icon("play"), () => play(best[0].start, best[0].end), { ariaLabel: `Hear ${voice.label}` }),
      h("div.grow",
        h("div.name", voice.label),
        h("div.quiet", `${duration(seconds)} · ${share} · ${counted(voice.turns.length, "turn")}`)),
      voice.speaker === null ? nameForm(voice, file, best, typed, onNamed) : h("span.badge", "Enrolled"),
    ), voice.hue);
  }));
  if (focused) (inputs().find((input) => input.turn === focused.turn) ?? inputs()[0] ?? $("get-rttm")).focus();
}

function nameForm({ label, hue, turns }, file, best, typed, onNamed) {
  const input = h("input", {
    required: true, maxLength: 256, placeholder: "Who is this?", ariaLabel: `Name of ${label}`,
    turn: turns[0], value: typed.get(turns[0]) ?? "",
  });
  input.setAttribute("list", "names");
  const onEnrolled = (speaker) => {
    keepHue(speaker, hue);
    for (const turn of turns) Object.assign(turn, { speaker, label: speaker });
    onNamed();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    submit($("voice-submissions"), { name: input.value, files: [file], spans: spansOf(best), onEnrolled });
  };
  return h("form.row", { onsubmit }, input, h("button", "Enrol"));
}

/** Enough of these stretches to enrol, in the service's notation. */
function spansOf(stretches) {
  const chosen = [];
  for (const turn of stretches.slice(0, MOST_SPANS)) {
    if (talkingTime(chosen) < ENOUGH_SECONDS) chosen.push(turn);
  }
  return chosen.map(({ start, end }) => `${start}-${end}`).join(",");
}
