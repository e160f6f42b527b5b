// The access token. It arrives after "#" in the address, a part that browsers never send.

import { ask } from "./dialog.js";

let asking = null;

export const token = () => sessionStorage.getItem("token");

/** Move a token from the address into this tab's storage. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return;
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}

/** Resolves to whether the person gave one. Requests that wait together share the question. */
export function askForToken() {
  asking ??= ask({
    title: token() ? "That token was not accepted" : "This service needs its token",
    text: "Paste the token that “speakerid serve” printed or was given.",
    action: "Continue",
    field: { type: "password", ariaLabel: "Token", pattern: "\\s*[!-~]+\\s*" },
  }).then((given) => {
    asking = null;
    if (given) sessionStorage.setItem("token", given.trim());
    return Boolean(given);
  });
  return asking;
}
