// The turns of a recording, a lane for each voice.

import { tint } from "./colours.js";
import { $, h } from "./dom.js";
import { clock } from "./format.js";
import { play, seek } from "./player.js";

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
const TICK_PIXELS = 72;
const CLOSEST_SECONDS = 20;

const lanes = $("lanes");
const scroller = $("scroller");
const ruler = h("div.ruler", { ariaHidden: "true" });
const playhead = h("div.playhead");
let length = 1, zoom = 1, buttons = [];

const percent = (seconds) => `${(100 * seconds) / length}%`;

function placed(element, start, end) {
  element.style.left = percent(start);
  if (end !== undefined) element.style.width = percent(end - start);
  return element;
}

export function drawTimeline(voices, seconds) {
  if (seconds !== length) zoom = 1;
  length = seconds;
  $("lane-names").replaceChildren(...voices.map(({ label, hue }) =>
    tint(h("li", h("span.dot"), h("span.name", label)), hue)));
  lanes.replaceChildren(ruler, ...voices.map(lane), playhead);
  buttons = [...lanes.querySelectorAll("button")].sort((a, b) => a.start - b.start);
  buttons[0].tabIndex = 0;
  setZoom(zoom);
}

function lane({ label, speaker, hue, turns }) {
  return tint(h(speaker === null ? "div.lane.nameless" : "div.lane", turns.map(({ start, end }) => {
    const title = `${label}, ${clock(start)} to ${clock(end)}`;
    const onclick = () => play(start, end);
    return placed(h("button", { title, ariaLabel: title, tabIndex: -1, start, onclick }), start, end);
  })), hue);
}

export function movePlayhead(time) {
  const inView = () => {
    const x = playhead.offsetLeft - scroller.scrollLeft;
    return x >= 0 && x <= scroller.clientWidth;
  };
  const wasInView = inView();
  placed(playhead, time);
  if (wasInView && !inView()) scroller.scrollLeft = playhead.offsetLeft - scroller.clientWidth / 10;
}

function setZoom(wanted) {
  const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / (lanes.offsetWidth || 1);
  zoom = wanted;
  lanes.style.setProperty("--zoom", zoom);
  scroller.scrollLeft = middle * lanes.offsetWidth - scroller.clientWidth / 2;
  $("zoom-out").disabled = zoom === 1;
  $("zoom-in").disabled = length / zoom < CLOSEST_SECONDS;
}

function drawRuler() {
  const pixelsPerSecond = lanes.offsetWidth / length;
  const step = TICK_SECONDS.find((seconds) => seconds * pixelsPerSecond >= TICK_PIXELS) ?? length;
  const count = Math.max(1, Math.ceil(length / step - 0.5));
  ruler.replaceChildren(...Array.from({ length: count }, (_, index) =>
    placed(h("span.figure", clock(index * step)), index * step)));
}

new ResizeObserver(drawRuler).observe(lanes);
$("zoom-in").onclick = () => setZoom(zoom * 2);
$("zoom-out").onclick = () => setZoom(zoom / 2);
ruler.onclick = ({ clientX }) => seek(((clientX - lanes.getBoundingClientRect().left) / lanes.offsetWidth) * length);

// The timeline is one stop for Tab, however many turns it has.
lanes.addEventListener("focusin", ({ target }) => {
  for (const button of buttons) button.tabIndex = button === target ? 0 : -1;
});
lanes.onkeydown = (event) => {
  const at = buttons.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  buttons[to]?.focus();
};
