// Requests to the service. Each failure is an Error with a plain message and the service's code.

import { askForToken, token } from "./token.js";

const LOST = "The connection to speakerid is lost: check that “speakerid serve” is running.";

// On the page, a button or a screen takes the place of the parameter or command that a message names.
const forThePage = (message) => message
  .replace(" with ?force=true", "")
  .replace(/run 'speakerid diarize .*? folders/, "drop it on the Recording screen and name the voice there");
const failure = ({ code, message }) => Object.assign(new Error(forThePage(message)), { code });

/** XMLHttpRequest, since fetch cannot tell how far an upload has come. */
function exchange(method, url, { body, signal, onUpload, onText, responseType = "" }) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType });
    request.open(method, url);
    if (token()) request.setRequestHeader("Authorization", `Bearer ${token()}`);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    if (onText) request.onprogress = () => request.status === 200 && onText(request.responseText);
    request.onload = () => resolve(request);
    request.onerror = () => reject(failure({ code: "lost", message: LOST }));
    request.onabort = () => reject(failure({ code: "cancelled", message: "Cancelled." }));
    if (signal?.aborted) return request.onabort();
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

async function send(method, path, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const reply = await exchange(method, `${path}?${new URLSearchParams(given)}`, options);
  if (reply.status === 200) {
    options.onWarnings?.(JSON.parse(reply.getResponseHeader("speakerid-warnings")) ?? []);
    return reply.response;
  }
  if (reply.status === 401 && (await askForToken())) return send(method, path, query, options);
  // Whatever is not JSON came from a proxy in front of the service.
  const error = await new Response(reply.response).json().catch(() => null);
  throw failure(error ?? { code: "lost", message: LOST });
}

const json = async (...request) => JSON.parse(await send(...request));

function form(fields) {
  const body = new FormData();
  for (const [name, files] of Object.entries(fields)) for (const file of [files].flat()) body.append(name, file);
  return body;
}

/** A browser that is refused in mid-upload may see only a broken connection, so ask first. */
async function audioForm(files) {
  const { limits } = await json("GET", "health");
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (size <= limits.upload_bytes && files.length <= limits.files) return form({ file: files });
  const message = files.length > limits.files
    ? `That is more than ${limits.files} files: drop fewer at a time.`
    : `That is more than ${limits.upload_bytes / 1e9} GB: save the sound alone, as Opus or MP3.`;
  throw failure({ code: "too_large", message });
}

// Names go in the query, because a browser takes the name ".." in a path for a folder.
const SPEAKER = "v1/speakers/";

export const speakers = () => json("GET", "v1/speakers");
export const recordings = (name) => json("GET", SPEAKER, { name });
export const remove = (name, recording) => json("DELETE", SPEAKER, { name, recording });

export function rename(name, to) {
  return json("PATCH", SPEAKER, { name }, { body: JSON.stringify({ name: to }) });
}

export async function enrol(name, files, { force, spans, onUpload }) {
  let warnings;
  const options = { body: await audioForm(files), onUpload, onWarnings: (given) => (warnings = given) };
  return { ...(await json("POST", SPEAKER, { name, force, spans }, options)), warnings };
}

/** Resolves to {seconds, turns, clean, warnings}. onProgress gets {seconds, total} as the audio is analysed. */
export async function diarize(file, { speakers, signal, onUpload, onProgress }) {
  const lastLine = (text) => JSON.parse(text.split("\n").at(-2) ?? "{}");
  const onText = (text) => lastLine(text).status === "working" && onProgress(lastLine(text));
  const options = { body: await audioForm([file]), signal, onUpload, onText };
  const result = lastLine(await send("POST", "v1/diarize", { speakers, progress: true }, options));
  if (result.status === "done") return result;
  throw failure(result.status === "error" ? result : { code: "lost", message: LOST });
}

const turnsFile = (turns) => new Blob([JSON.stringify(turns)]);

export function convert(turns, format) {
  return send("POST", "v1/convert", { format }, { body: turnsFile(turns), responseType: "blob" });
}

export function label(turns, transcript) {
  const body = form({ turns: turnsFile(turns), transcript });
  return send("POST", "v1/label", {}, { body, responseType: "blob" });
}
