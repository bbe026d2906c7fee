// Asks for a token.

import { keepToken } from "../api.js";
import { h, submitting } from "../dom.js";
import { refresh } from "../live.js";
import { brand } from "../parts/widgets.js";

/** @param {string} refusal Why the last token was not taken. */
export function signIn(refusal) {
  const onsubmit = submitting(({ token, stay }) => {
    keepToken(token, !!stay);
    refresh();
  });
  return h("main.sign-in", {},
    h("form.card", { onsubmit },
      brand(),
      h("h1", {}, "Sign in"),
      h("input", { hidden: true, autocomplete: "username", value: "fleet" }),
      h("label", {}, "Token", h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "current-password" })),
      refusal && h("p.bad", { role: "alert" }, refusal),
      h("label.check", {}, h("input", { name: "stay", type: "checkbox" }), "Stay signed in on this browser"),
      h("button.primary", {}, "Sign in"),
      h("p", {}, "An admin makes one with ", h("code", {}, "fleet token create"), ". A viewer's is enough for a wall."),
    ),
  );
}
