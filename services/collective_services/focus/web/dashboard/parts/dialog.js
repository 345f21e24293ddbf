// A button that says what it will do, asks for the details, and then does it.

import { h } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { notice } from "./widgets.js";

export const field = (label, input) => h("label", label, input);

export const select = (name, options) =>
  h("select", { name }, Object.entries(options).map(([value, label]) => h("option", { value }, label)));

/** `fields` makes the form's inputs, and `act` gets those that were filled in. */
export function actionButton(action) {
  return h("button", { type: "button", class: action.isPrimary && "primary", onclick: () => ask(action) }, action.label);
}

function ask({ label, effect, fields, act }) {
  const confirm = h("button.primary", label);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const problem = h("div.live", { role: "alert" });
  const form = h("form.stack", h("h2", label), h("p.story.muted", effect), fields?.(), problem, h("footer.row", cancel, confirm));
  const dialog = document.body.appendChild(h("dialog", form));

  dialog.onclose = () => dialog.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act(Object.fromEntries([...new FormData(form)].filter(([, answer]) => answer)));
      dialog.close();
      refresh();
    } catch (error) {
      problem.replaceChildren(notice(error.message, "critical"));
      confirm.disabled = false;
    }
  };
  dialog.showModal();
}
