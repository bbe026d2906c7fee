// Calls that wait for a person, with the means to answer them.

import { post } from "../api.js";
import { h, submitting } from "../dom.js";
import { act } from "../live.js";
import { linkTo } from "../route.js";
import { inputFields, prose } from "./widgets.js";

/** A request that has just slid under the pointer cannot be allowed for this long: the click was meant for another. */
const SETTLING_MS = 700;

let listed = /** @type {string[]} */ ([]);
let shifted = -Infinity;

/** @param {Approval[]} approvals @param {Visitor} visitor @param {Map<string, Run>} [runs] */
export function approvalCards(approvals, visitor, runs) {
  const ids = approvals.map(({ id }) => id);
  if (listed.some((id, at) => at < ids.length && ids[at] !== id)) shifted = performance.now();
  listed = ids;
  const isSettling = performance.now() - shifted < SETTLING_MS;
  return approvals.map((approval) => {
    const run = runs?.get(approval.run);
    const href = linkTo(`runs/${approval.run}`, { agent: approval.agent });
    return h("section.card.approval", { key: approval.id, "aria-label": `Request for ${approval.tool_name}` },
      h("header", {},
        h("h2", {}, `${approval.agent ? "A subagent" : "The agent"} asks to use ${approval.tool_name}`),
        run && h("span.aside", {}, h("a", { href, "data-row": true }, run.title || "Untitled"), `${run.team} · ${run.submitter}`),
      ),
      h("p.prose", {}, prose(approval.reason)),
      inputFields(approval.input),
      visitor.role === "viewer" ? h("p", {}, "A member's token can answer it.") : answers(approval, isSettling),
    );
  });
}

/**
 * Enter in the field denies, and nothing but its button allows. A button that was `disabled` would lose its focus.
 * @param {Approval} approval @param {boolean} isSettling
 */
function answers({ id }, isSettling) {
  const answer = (/** @type {object} */ decision) => isSettling || act(() => post(`approvals/${id}`, decision));
  const label = "Why not? The agent reads this";
  return h("form", { onsubmit: submitting(({ message }) => answer({ behavior: "deny", message })) },
    h("button.primary", { type: "button", "aria-disabled": isSettling && "true", onclick: () => answer({ behavior: "allow" }) }, "Allow"),
    h("button.danger", { "aria-disabled": isSettling && "true" }, "Deny"),
    h("input", { name: "message", placeholder: label, "aria-label": label, maxlength: 2_000, autocomplete: "off" }),
  );
}
