// Who is enrolled, as the service last said. The command line may change that at any time.

import * as api from "./api.js";
import { assignHues, hueOf, keepHue } from "./colours.js";
import { $, h, tell } from "./dom.js";

const RETRY_MS = 3000;
const listeners = [];
let shown, retry, renamed, latest = 0;

/** The listener gets the people, and {from, to} if this page has just renamed one. */
export const onRoster = (listener) => listeners.push(listener);

export function noteRenaming(from, to) {
  keepHue(to, hueOf(from));
  renamed = { from, to };
}

export async function refreshRoster() {
  const request = ++latest;
  clearTimeout(retry);
  const people = await api.speakers().catch((error) => error);
  if (request !== latest) return;
  if (people instanceof Error) {
    if ($("trouble").textContent !== people.message) tell($("trouble"), "bad", people.message);
    if (people.code !== "token") retry = setTimeout(refreshRoster, RETRY_MS);
    return;
  }
  tell($("trouble"));
  if (shown === JSON.stringify(people)) return;
  shown = JSON.stringify(people);
  const names = people.map((person) => person.speaker);
  assignHues(names);
  $("names").replaceChildren(...names.map((value) => h("option", { value })));
  for (const listener of listeners) listener(people, renamed);
  renamed = undefined;
}
