// Lists of runs and reviews: their filters, rows and pages.

import { h } from "../dom.js";
import { dollars, duration, inWords, now } from "../format.js";
import { linkHere, linkTo } from "../route.js";
import { badge, empty, since } from "./widgets.js";

const TYPING_PAUSE_MS = 250;
let typing = 0;

/** @param {Listed} it */
export const isLive = (it) => ["queued", "running", "deferred"].includes(it.status);

/** @param {Listed} it */
export const lasted = (it) => duration((isLive(it) ? now() : it.updated_ms) - it.created_ms);

/** @param {Run | Review} it */
export function titleOf(it) {
  return "pull" in it ? `#${it.pull.number} ${it.pull.title}` : it.title || "Untitled";
}

/** @param {Run | Review} it @param {Content} detail */
export function titleCell(it, detail) {
  const href = linkTo(`${"pull" in it ? "reviews" : "runs"}/${it.id}`);
  return h("td.title", {}, h("a", { href, "data-row": true }, titleOf(it)), detail && h("small", {}, detail));
}

/**
 * @template {Run | Review} T
 * @param {T[]} rows @param {Record<string, (row: T) => Content>} columns Those between the title and the cost.
 */
export function table(rows, columns) {
  const head = (/** @type {string} */ name) => h("th", { scope: "col" }, name);
  const row = (/** @type {T} */ it) =>
    h("tr", { key: it.id },
      h("td", {}, badge(it.status)),
      titleCell(it, it.reason ?? (!columns.Repository && it.repository)),
      Object.values(columns).map((cell) => h("td.minor", {}, cell(it))),
      h("td.number", {}, dollars(it.cost_usd)),
      h("td.number.minor", {}, lasted(it)),
      h("td.number.minor", {}, since(it.created_ms)),
    );
  return h("table.rows", {},
    h("thead", {},
      h("tr", {},
        ["Status", "Title"].map(head),
        Object.keys(columns).map((name) => h("th.minor", { scope: "col" }, name)),
        h("th.number", { scope: "col" }, "Cost"),
        ["Duration", "Started"].map((name) => h("th.number.minor", { scope: "col" }, name)),
      ),
    ),
    h("tbody", {}, rows.map(row)),
  );
}

/**
 * A field of the query, which is applied as it is typed.
 * @param {Route} route @param {string} name @param {string} label
 */
function filterField({ query }, name, label) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    clearTimeout(typing);
    const apply = () => target.isConnected && location.replace(linkHere({ [name]: target.value.trim(), before: null }));
    typing = setTimeout(apply, TYPING_PAUSE_MS);
  };
  return h("input", { type: "search", name, placeholder: label, "aria-label": label, maxlength: 256, value: query[name], oninput });
}

/**
 * @param {Scene} scene
 * @param {{title: string, statuses: string[], search: [field: string, label: string], advice: Content}} kind
 * @param {Content} rows @param {number | null} next
 */
export function listPage({ route, visitor }, { title, statuses, search, advice }, rows, next) {
  const { status = "", before } = route.query;
  const choice = (/** @type {string} */ it) =>
    h("a", { href: linkHere({ status: it, before: null }), "aria-current": it === status && "true" }, inWords(it || "all"));
  const nothing = Object.keys(route.query).length
    ? empty("Nothing matches", h("a", { href: linkTo(route.section) }, "Clear the filters"))
    : empty(`No ${route.section} yet`, advice);
  return [
    h("div.heading", {},
      h("h1", {}, title),
      h("div.actions.filters", {}, filterField(route, ...search), visitor.role === "admin" && filterField(route, "team", "Team")),
    ),
    h("nav.choices", { "aria-label": "Status" }, ["", ...statuses].map(choice)),
    h("div.card", {}, rows || nothing),
    h("nav.actions", { "aria-label": "Pages" },
      before && h("a.button", { href: linkHere({ before: null }) }, "Newest"),
      next !== null && h("a.button", { href: linkHere({ before: next }), onclick: () => scrollTo(0, 0) }, "Older"),
    ),
  ];
}
