// Files in, by dropping or choosing, and files out.

import { h } from "./dom.js";

// A file dropped beside a target would replace the page, and what was recorded with it.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

/** The button opens the input's chooser, and files may be dropped anywhere in `area`. */
export function acceptFiles(button, input, area, onFiles) {
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) onFiles([...input.files]);
    input.value = "";
  };
  area.ondragover = () => button.classList.add("over");
  area.ondragleave = () => button.classList.remove("over");
  area.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    for (const lit of document.querySelectorAll(".over")) lit.classList.remove("over");
    if (event.dataTransfer.files.length) onFiles([...event.dataTransfer.files]);
  };
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** "monday.mp3" gives ["monday", ".mp3"]. */
export const splitName = (name) => name.match(/^(.+?)(\.[^.]*)?$/s).slice(1).map((part) => part ?? "");
