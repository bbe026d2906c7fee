// The agents of a run or a review: the timeline of all, and the transcript of the one that is chosen.

import { get } from "../api.js";
import { h } from "../dom.js";
import { linkHere } from "../route.js";
import { legend, nameOf, timeline } from "./timeline.js";
import { stepView } from "./transcript.js";
import { badge, card, notice } from "./widgets.js";

/** As the API's. */
const STEPS_PER_PAGE = 200;

/** @typedef {{agents: Agent[], chosen?: Agent, from: number, steps: Step[], total: number}} Crew */

/** The step that was last scrolled to, so that an update does not scroll there again. */
let revealed = "";

/** @param {Route} route @param {Crew} [before] @returns {Promise<Crew>} */
export async function loadAgents({ section, id, query }, before) {
  /** @type {{agents: Agent[]}} */
  const { agents } = await get(`${section}/${id}/agents`);
  const failed = section.endsWith("reviews") ? agents.find((agent) => agent.status === "failed") : undefined;
  const chosen = agents.find((agent) => agent.id === query.agent) ?? failed ?? agents.at(0);
  if (!chosen) return { agents, from: 0, steps: [], total: 0 };
  const wanted = /^\d{1,9}$/.test(query.step) ? Number(query.step) : chosen.calls.at(-1)?.step ?? 0;
  const from = wanted - (wanted % STEPS_PER_PAGE);
  // A step that has ended never changes, so only those from the first open one on are fetched again.
  const known = before?.chosen?.id === chosen.id && before.from === from ? before.steps : [];
  const open = known.findIndex((step) => step.ended_ms === null);
  const kept = open < 0 ? known : known.slice(0, open);
  const { steps, total } = await get(`${section}/${id}/steps`, { agent: chosen.id, from: from + kept.length });
  return { agents, chosen, from, steps: [...kept, ...steps].slice(0, STEPS_PER_PAGE), total };
}

/** @param {Crew} crew @param {Route} route @param {boolean} isLive */
export function agentCards({ agents, chosen, from, steps, total }, { query }, isLive) {
  if (!chosen) return null;
  // The journal of an agent that was killed with its run has no end.
  for (const agent of agents) if (!isLive && ["running", "queued"].includes(agent.status)) agent.status = "stopped";
  reveal(query);
  const state = (/** @type {number} */ index) => ({ isChosen: `${index}` === query.step, isAtWork: chosen.status === "running" });
  const turnTo = (/** @type {number} */ step, /** @type {string} */ text) => h("a.button.turn", { href: linkHere({ agent: chosen.id, step }) }, text);
  return [
    card("Agents", legend(), timeline(agents, chosen)),
    card("Transcript", [h("b", {}, nameOf(chosen)), badge(chosen.status)],
      chosen.reason && steps.at(-1)?.type !== "end" && notice("bad", chosen.reason),
      from > 0 && turnTo(from - 1, "Earlier steps"),
      h("ol.transcript", { key: chosen.id }, steps.map((step, at) => stepView(step, from + at, state(from + at)))),
      total > from + STEPS_PER_PAGE && turnTo(from + STEPS_PER_PAGE, "Later steps"),
    ),
  ];
}

/** @param {Route["query"]} query */
function reveal({ agent, step }) {
  if (revealed === `${agent} ${step}`) return;
  revealed = `${agent} ${step}`;
  requestAnimationFrame(() => document.getElementById(`step-${step}`)?.scrollIntoView({ block: "center" }));
}
