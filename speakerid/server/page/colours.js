// A steady colour for each person: unlike the others', and remembered by this browser.

// In an order in which neighbours differ most.
const HUES = [258, 35, 165, 315, 80, 215, 0, 130, 288, 58, 190, 338];

let hues = new Map(JSON.parse(localStorage.getItem("hues")));

function leastUsed(taken) {
  const uses = HUES.map((hue) => taken.filter((other) => other === hue).length);
  return HUES[uses.indexOf(Math.min(...uses))];
}

/** Give new people a colour, and forget those who have gone. */
export function assignHues(names) {
  const present = new Set(names);
  hues = new Map([...hues].filter(([name]) => present.has(name)));
  for (const name of names) if (!hues.has(name)) hues.set(name, leastUsed([...hues.values()]));
  localStorage.setItem("hues", JSON.stringify([...hues]));
}

export const hueOf = (name) => hues.get(name);

/** Let a new name go on with a colour that the person had before. */
export function keepHue(name, hue) {
  if (!hues.has(name)) hues.set(name, hue);
}

/** Colours for voices without a name, as far as possible unlike any person's. */
export function spareHues(count) {
  const taken = [...hues.values()];
  return Array.from({ length: count }, () => taken[taken.push(leastUsed(taken)) - 1]);
}

/** Colour an element and what it holds; grey without a hue. */
export function tint(element, hue) {
  element.classList.add("tinted");
  element.style.setProperty("--hue", hue ?? 0);
  element.style.setProperty("--chroma", hue === undefined ? 0 : 1);
  return element;
}
