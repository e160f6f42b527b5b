// Choosing and opening a microphone.

import { h } from "./dom.js";

const REFUSALS = {
  NotAllowedError: "The microphone is blocked: allow it for this page, beside the address bar, and try again.",
  NotFoundError: "No microphone was found: plug one in, and try again.",
  OverconstrainedError: "That microphone is gone: choose another.",
  NotReadableError: "The microphone cannot be opened: close the program that uses it, and try again.",
};
const INSECURE = "Browsers allow a microphone only on localhost or over HTTPS: start “speakerid serve” with --certificate.";
const UNPLUGGED = "The microphone was disconnected.";
const MUTED = "The microphone gives only silence: unmute it, or choose another.";
const MUTED_BLOCKS = 50;

const pickers = [];
let chosen = "";

/** Keep a <select> filled with the microphones. A browser names them once one has been allowed. */
export function addPicker(select, onChange) {
  pickers.push(select);
  select.onchange = () => {
    chosen = select.value;
    fillPickers();
    onChange?.();
  };
  fillPickers();
}

async function fillPickers() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  const inputs = devices.filter((device) => device.kind === "audioinput" && device.label);
  if (!inputs.some((input) => input.deviceId === chosen)) chosen = "";
  for (const select of pickers) {
    select.parentElement.hidden = !inputs.length;
    select.replaceChildren(...inputs.map(({ deviceId, label }) =>
      h("option", { value: deviceId, selected: deviceId === chosen }, label)));
  }
}

navigator.mediaDevices?.addEventListener("devicechange", fillPickers);

/**
 * Resolves to {rate, close}; onSamples then gets an Int16Array every 0.1 s.
 * onMuted gets a message, and null once sound comes. onLost gets a message.
 */
export async function openMicrophone({ onSamples, onMuted, onLost }) {
  if (!navigator.mediaDevices) throw new Error(INSECURE);
  // The clean-up that browsers apply for calls changes a voice.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  if (chosen) audio.deviceId = { exact: chosen };
  const media = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? REFUSALS.NotReadableError);
  });
  const [track] = media.getAudioTracks();
  track.onended = () => onLost(UNPLUGGED);
  fillPickers();

  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("capture.js", import.meta.url)).catch(() => {
    track.stop();
    context.close();
    throw new Error("The connection to speakerid is lost: start it, and try again.");
  });
  const mono = { channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);
  let silent = 0;
  capture.port.onmessage = ({ data }) => {
    const sound = data.some(Boolean);
    if (sound && silent >= MUTED_BLOCKS) onMuted(null);
    silent = sound ? 0 : silent + 1;
    if (silent === MUTED_BLOCKS) onMuted(MUTED);
    onSamples(data);
  };
  context.createMediaStreamSource(media).connect(capture).connect(context.destination);
  return {
    rate: context.sampleRate,
    close() {
      capture.port.onmessage = null;
      track.stop();
      context.close();
    },
  };
}
