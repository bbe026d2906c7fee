// Small pieces that several pages share.

import { save } from "../api.js";
import { h } from "../dom.js";
import { ago, inWords, percent, wholeTime } from "../format.js";
import { act } from "../live.js";

const TONES = Object.entries({
  busy: ["running"],
  good: ["completed", "complete", "reviewed", "verified"],
  warn: ["over_budget", "partial", "deferred", "waiting", "draining", "medium", "not_verified"],
  bad: ["failed", "denied", "unreviewed", "unreadable", "high"],
  grave: ["critical"],
});

/**
 * The class that colours a status.
 * @param {string} status
 */
export const toneOf = (status) => TONES.find(([, statuses]) => statuses.includes(status))?.[0] ?? "quiet";

/** @param {string} status */
export const badge = (status) => h("span.badge", { class: toneOf(status) }, inWords(status));

export const brand = () => h("span.brand", {}, h("img", { src: `${new URL("../icon.svg", import.meta.url)}`, alt: "" }), "Fleet");

/** @param {string} tone @param {Content[]} content */
export const notice = (tone, ...content) => h("div.notice", { class: tone, role: "status" }, content);

/** @param {string} title @param {Content[]} advice */
export const empty = (title, ...advice) => h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

/** @param {string} title @param {Content} aside @param {Content[]} content */
export function card(title, aside, ...content) {
  const header = h("header", {}, h("h2", {}, title), h("div.aside", {}, aside));
  return h("section.card", { "aria-label": title }, header, content);
}

/** @param {number} moment */
export const since = (moment) => h("time", { title: wholeTime(moment) }, ago(moment));

/**
 * Shares of a whole, side by side.
 * @param {[tone: string, share: number][]} shares
 */
export function meter(...shares) {
  return h("div.meter", {}, shares.map(([tone, share]) => h("span", { class: tone, style: { width: percent(share) } })));
}

/**
 * Labelled values. Those without one are left out.
 * @param {Record<string, Content>} values
 */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h("dl.facts.card", {}, given.map(([label, value]) => h("div", { key: label }, h("dt", {}, label), h("dd", {}, value))));
}

/**
 * The head of a run's or a review's page.
 * @param {string} title @param {Listed} of @param {Content[]} actions
 */
export function heading(title, of, ...actions) {
  const trace = outward(of.trace_url, "Trace in Jaeger");
  const audit = h("button", { onclick: () => act(() => save("audit", { id: of.id }, `audit-${of.id}.jsonl`)) }, "Save audit");
  return h("div.heading", {}, h("h1", {}, title), badge(of.status), h("div.actions", {}, trace, audit, actions));
}

/**
 * A link to another site, if the address is a web page's.
 * @param {string | null | undefined} href @param {string} text
 */
export function outward(href, text) {
  return /^https?:\/\//.test(href ?? "") && h("a.button.outward", { href, target: "_blank", rel: "noreferrer" }, text);
}

/**
 * A tool's input, with its text as it would be run or written, not as JSON spells it.
 * @param {unknown} input
 */
export function inputFields(input) {
  const fields = input && typeof input === "object" ? Object.entries(input) : [["input", input]];
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return h("dl.fields", {}, fields.map(([name, value]) => [h("dt", {}, `${name}`), h("dd", {}, h("pre", {}, text(value)))]));
}

/**
 * Text in backticks is set as code. Nothing else of Markdown is read.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));
