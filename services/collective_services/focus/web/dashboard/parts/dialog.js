// A button that says what it will do, asks for the details, does it, and shows the result.

import { h, update } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { isShared, may } from "../lib/session.js";
import { notice } from "./widgets.js";

const TYPING_MS = 300;
const RESULT_MS = 15000;
let hiding;

export const field = (label, input) => h("label", label, input);
export const input = (label, name, attributes = {}) => field(label, h("input", { name, autocomplete: "off", ...attributes }));

export const select = (name, options) =>
  h("select", { name }, Object.entries(options).map(([value, label]) => h("option", { value }, label)));

/** A named user's own name is recorded, whatever is typed. */
export function nameField() {
  const remember = (event) => (localStorage.operator = event.target.value);
  return isShared() && input("Your name", "by", { maxlength: 100, value: localStorage.operator, onchange: remember });
}

export const signature = () => [input("Comment", "comment", { maxlength: 500 }), nameField()];

/**
 * Shown only to a user with `role`. `fields` makes the form's inputs; `act` and `preview` get those
 * that were filled in. `result` is a sentence, or makes one from what `act` resolved to.
 */
export function actionButton(action) {
  const { label, isPrimary, role = "operate" } = action;
  return may(role) && h("button", { key: label, type: "button", class: isPrimary && "primary", onclick: () => ask(action) }, label);
}

function ask({ label, effect, fields, preview, act, result = "Done." }) {
  const confirm = h("button.primary", label);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const problem = h("div.live", { role: "alert" });
  const previewed = h("div.preview.story", { "aria-live": "polite" });
  const parts = [h("h2", label), h("p.story.muted", effect), fields?.(), preview && previewed, problem];
  const form = h("form.stack", parts, h("footer.row", cancel, confirm));
  const dialog = document.body.appendChild(h("dialog", { "aria-label": label }, form));
  const answers = () => Object.fromEntries([...new FormData(form)].filter(([, answer]) => answer));

  dialog.onclose = () => dialog.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      const answer = await act(answers());
      dialog.close();
      showResult(typeof result === "function" ? result(answer) : result);
      refresh();
    } catch (error) {
      // The dialog may have been closed while it waited.
      if (dialog.open) problem.replaceChildren(notice(error.message, "critical"));
      else showResult(error.message);
      confirm.disabled = false;
    }
  };
  if (preview) keepPreviewed(form, previewed, () => preview(answers()));
  dialog.showModal();
}

function keepPreviewed(form, element, render) {
  let typing;
  let latest;
  async function show() {
    const own = (latest = render().catch((error) => notice(error.message)));
    const content = await own;
    if (own === latest) update(element, content);
  }
  form.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(show, TYPING_MS);
  };
  show();
}

function showResult(content) {
  const element = document.querySelector("#result");
  const hide = () => element.replaceChildren();
  update(element, [h("span", content), h("button", { type: "button", onclick: hide }, "Close")]);
  clearTimeout(hiding);
  hiding = setTimeout(hide, RESULT_MS);
}
