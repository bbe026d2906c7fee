// What surrounds every page: navigation, who is signed in, and anything that has gone wrong.

import { forgetToken } from "./api.js";
import { h } from "./dom.js";
import { SHORTCUTS } from "./keys.js";
import { complaint, dismiss } from "./live.js";
import { brand, notice } from "./parts/widgets.js";
import { linkTo } from "./route.js";
import { switchTheme } from "./theme.js";

const SECTIONS = [["", "Overview"], ["runs", "Runs"], ["reviews", "Reviews"], ["approvals", "Approvals"]];

/** @param {Route} route @param {Scene | undefined} scene @param {string | undefined} outage @param {Content} page */
export function shell(route, scene, outage, page) {
  const waiting = scene?.approvals.length;
  const tab = (/** @type {string[]} */ [section, name]) =>
    h("a", { href: linkTo(section), "aria-current": section === route.section && "page" },
      name,
      section === "approvals" && !!waiting && h("span.count", {}, waiting),
    );
  return [
    h("header.top", {},
      brand(),
      h("nav", { "aria-label": "Sections" }, SECTIONS.map(tab)),
      h("span.pulse", { class: outage ? "bad" : "good" }, outage ? "Offline" : "Live"),
      scene && who(scene.visitor),
      h("button.plain", { onclick: switchTheme, "aria-label": "Light or dark", title: "Light or dark" }, h("span.half-moon")),
      h("button.plain", { popovertarget: "shortcuts", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts" }, "?"),
      h("button.plain", { onclick: signOut }, "Sign out"),
    ),
    h("main", { key: `${route.section}/${route.id}` }, outage && notice("warn", outage), page),
    complaint && h("div.toast", { role: "alert" }, complaint, h("button", { onclick: dismiss }, "Dismiss")),
    h("div.card", { id: "shortcuts", popover: true }, h("h2", {}, "Keyboard"), SHORTCUTS.map(shortcut)),
  ];
}

/** @param {Visitor} visitor */
function who({ name, role, team }) {
  return h("span.who", {}, h("b", {}, name), role === "admin" ? " all teams" : ` ${role} of ${team}`);
}

/** @param {string[]} shortcut */
function shortcut([keys, meaning]) {
  return h("p", {}, h("span", {}, keys.split(" ").map((key) => h("kbd", {}, key))), meaning);
}

function signOut() {
  forgetToken();
  dismiss();
}
