// A finding beside its code, and a claim that was dropped.

import { h } from "../dom.js";
import { badge, prose, toneOf } from "./widgets.js";

/** @param {Finding} finding @param {boolean} isOutsideDiff */
export function findingCard(finding, isOutsideDiff) {
  const { path, line, start_line: start, end_line: end, severity, verified } = finding;
  const remark = finding.side === "old" ? "removed code" : isOutsideDiff && "outside the diff";
  const codeLine = (/** @type {Finding["excerpt"][0]} */ it) =>
    h("div", { class: it.line >= start && it.line <= end && "quoted" }, h("span", {}, it.line), h("code", {}, it.text));
  return h("article.card.finding", { class: toneOf(severity), tabindex: -1, "data-row": true },
    h("div.words", {},
      h("h3", {}, badge(severity), h("span", {}, finding.title)),
      h("div.prose", {}, prose(finding.body)),
      h("p.verdict", {}, badge(verified ? "verified" : "not_verified"), " ", prose(finding.verification)),
      h("p.verdict", {}, `Reported by ${finding.reviewers.join(", ")}`),
    ),
    h("figure", {},
      h("figcaption", {}, h("code", {}, `${path}:${line}`), remark),
      h("div.code", {}, finding.excerpt.map(codeLine)),
      finding.suggestion !== undefined && [h("figcaption", {}, "Suggested, and not tried"), h("pre", {}, finding.suggestion)],
    ),
  );
}

/** @param {Dropped} claim */
export function droppedClaim({ title, path, line, reason, body, reviewers }) {
  return h("details.dropped", {},
    h("summary", {}, h("b", {}, title), h("code", {}, `${path}:${line}`), h("span", {}, prose(reason))),
    h("div.prose", {}, prose(body)),
    h("p.verdict", {}, `Reported by ${reviewers.join(", ")}`),
  );
}
