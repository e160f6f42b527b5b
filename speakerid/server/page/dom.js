// Building elements. Strings always become text, so a name is never read as markup.

export const $ = (id) => document.getElementById(id);

/** h("p.quiet", {onclick, ariaLabel}, ...children); the properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function button(classes, label, onclick, properties = {}) {
  return h(`button.${classes}`, { type: "button", onclick, ...properties }, label);
}

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.appendChild(make("use")).setAttribute("href", `#i-${name}`);
  return svg;
}

/** Show a message of a kind ("bad", "good" or "") in a notice; without one it disappears. */
export function tell(notice, kind = "", ...content) {
  notice.className = `notice ${kind}`;
  notice.replaceChildren(...content);
}

/** Set text only when it changes, since a screen reader announces every setting. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
