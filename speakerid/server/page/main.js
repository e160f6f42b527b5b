// Starts the three screens, and shows the one that the address names.

import { $ } from "./dom.js";
import "./enrol.js";
import "./listen.js";
import "./people.js";
import "./recording.js";
import { refreshRoster } from "./roster.js";
import { takeTokenFromAddress } from "./token.js";

const links = [...document.querySelectorAll("nav a")];

function show(event) {
  takeTokenFromAddress();
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    const screen = $(`${link.hash.slice(1)}-screen`);
    screen.hidden = link !== current;
    link.ariaCurrent = link === current ? "page" : null;
    if (event && link === current) screen.querySelector("h1").focus();
  }
  document.title = `${current.textContent} · speakerid`;
  refreshRoster();
}

addEventListener("hashchange", show);
document.addEventListener("visibilitychange", () => document.hidden || refreshRoster());
show();
