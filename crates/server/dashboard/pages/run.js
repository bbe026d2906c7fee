// One run, and the means to stop and resume it.

import { get, post } from "../api.js";
import { h, submitting } from "../dom.js";
import { counted, dollars } from "../format.js";
import { act } from "../live.js";
import { agentCards, loadAgents } from "../parts/agents.js";
import { approvalCards } from "../parts/approval.js";
import { isLive, lasted, titleOf } from "../parts/lists.js";
import { card, empty, facts, heading, notice, prose, since, toneOf } from "../parts/widgets.js";

/** @type {Page<{run: Run, crew: import("../parts/agents.js").Crew}>} */
export const runPage = {
  title: ({ run }) => titleOf(run),
  isSettled: ({ run }) => !isLive(run),
  async load(route, before) {
    // In this order, a run that has ended is never shown without its last steps.
    const run = await get(`runs/${route.id}`);
    return { run, crew: await loadAgents(route, before?.crew) };
  },
  view({ run, crew }, { route, visitor, approvals }) {
    const hasBegun = crew.agents.some((agent) => agent.started_ms > 0 || agent.reason);
    return [
      heading(titleOf(run), run, visitor.role !== "viewer" && controls(run)),
      facts({
        Cost: [h("strong", {}, dollars(run.cost_usd)), run.status === "running" && h("small", {}, " with holds")],
        Duration: lasted(run),
        Started: since(run.created_ms),
        "Started by": run.submitter,
        Team: run.team,
        Worker: run.worker,
        Repository: run.repository,
        "In line": run.waiting_messages > 0 && counted(run.waiting_messages, "message"),
        Id: h("code", {}, run.id),
      }),
      run.reason && notice(toneOf(run.status), run.result?.errors?.join("\n") || run.reason),
      h("div.stack", {}, approvalCards(approvals.filter((it) => it.run === run.id), visitor)),
      run.result?.result && card("Answer", null, h("div.prose.answer", {}, prose(run.result.result))),
      hasBegun ? agentCards(crew, route, isLive(run)) : h("div.card", {}, noAgents(run)),
    ];
  },
};

/** @param {Run} run */
function controls(run) {
  const { id, status, resumable } = run;
  if (isLive(run)) return h("button.danger", { key: "cancel", onclick: () => act(() => post(`runs/${id}/cancel`)) }, "Cancel");
  const resume = submitting(({ more }) => act(() => post(`runs/${id}/resume`, more ? { maxBudgetUsd: Number(more) } : {})));
  const label = "More budget, $";
  return (
    resumable &&
    h("form", { onsubmit: resume },
      status === "over_budget" && h("input", { name: "more", type: "number", min: 0, step: "any", placeholder: label, "aria-label": label }),
      h("button.primary", {}, "Resume"),
    )
  );
}

/** @param {Run} run */
function noAgents(run) {
  if (run.joined) return empty("It runs outside the fleet", "It draws on the budget, and its transcripts stay on its submitter's machine.");
  if (!isLive(run)) return empty("No agent was started", "The run ended before that.");
  return run.status === "queued" ? empty("Waiting for a worker", "It starts when a slot is free.") : empty("Setting up", "Its workspace is being prepared.");
}
