// A level meter that shows the last few seconds as bars.

import { h } from "./dom.js";

const BARS = 56;
const FLOOR_DB = -60;

export function levelMeter(element) {
  const clear = () => element.replaceChildren(...Array.from({ length: BARS }, () => h("i")));
  clear();
  return {
    clear,
    /** Add a bar for these 16-bit samples, and return it. */
    add(samples) {
      const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
      const decibels = 10 * Math.log10(power / 32768 ** 2);
      const bar = h("i");
      bar.style.setProperty("--loudness", Math.min(1, 1.4 * Math.max(0, 1 - decibels / FLOOR_DB) ** 2));
      element.firstChild.remove();
      return element.appendChild(bar);
    },
  };
}
