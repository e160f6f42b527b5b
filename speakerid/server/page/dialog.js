// Questions that need an answer before anything else happens.

import { button, h } from "./dom.js";

/** Resolves to null if cancelled; else to the field's text, or to true if there is no field. */
export function ask({ title, text, action, field }) {
  const input = field && h("input", { required: true, autocomplete: "off", ...field });
  const dialog = h("dialog", { ariaLabel: title });
  dialog.append(h("form.card", { method: "dialog" },
    h("h2", title),
    text && h("p.quiet", text),
    input,
    h("div.row",
      h("button.primary", { value: "yes" }, action),
      button("plain", "Cancel", () => dialog.close(), { autofocus: !input }))));
  document.body.append(dialog);
  dialog.showModal();
  input?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? (input?.value ?? true) : null);
    };
  });
}
