// Playing the recording, or one turn of it, from the person's own copy of the file.

import { $, icon, tell } from "./dom.js";

const audio = $("player");
let until = Infinity, onTime = () => {};

export function load(file, listener) {
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(file);
  onTime = listener;
  showButton();
}

export function seek(time) {
  until = Infinity;
  audio.currentTime = time;
}

export function play(start = audio.ended ? 0 : audio.currentTime, end = Infinity) {
  seek(start);
  until = end;
  audio.play().catch(({ name }) => name === "NotSupportedError" && tell($("recording-notice"), "bad",
    "This browser cannot play that format: convert the file to MP3 or WAV to hear the turns."));
}

export const pause = () => audio.pause();

function showButton() {
  $("play").replaceChildren(icon(audio.paused ? "play" : "pause"));
  $("play").ariaLabel = audio.paused ? "Play" : "Pause";
}

function follow() {
  if (audio.currentTime >= until) audio.pause();
  onTime(audio.currentTime);
}

// The element reports its time only four times a second, too seldom to stop at a turn's end.
function followEveryFrame() {
  follow();
  if (!audio.paused) requestAnimationFrame(followEveryFrame);
}

audio.ontimeupdate = follow;
audio.onpause = showButton;
audio.onplay = () => {
  showButton();
  followEveryFrame();
};
$("play").onclick = () => (audio.paused ? play() : pause());
