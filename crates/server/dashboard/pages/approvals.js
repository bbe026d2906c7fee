// Every call that waits for approval.

import { get } from "../api.js";
import { h } from "../dom.js";
import { approvalCards } from "../parts/approval.js";
import { empty } from "../parts/widgets.js";

/** @type {Page<{approvals: Approval[], runs: Map<string, Run>}>} */
export const approvalsPage = {
  title: () => "Approvals",
  async load(_route, before) {
    /** @type {{approvals: Approval[]}} */
    const { approvals } = await get("approvals");
    const ids = [...new Set(approvals.map(({ run }) => run))];
    const runs = await Promise.all(ids.map((id) => before?.runs.get(id) ?? get(`runs/${id}`)));
    return { approvals, runs: new Map(runs.map((run) => [run.id, run])) };
  },
  view: ({ approvals, runs }, { visitor }) => [
    h("div.heading", {}, h("h1", {}, "Approvals")),
    approvalCards(approvals, visitor, runs),
    approvals.length === 0 &&
      h("div.card", {}, empty("Nothing is waiting", "A run that was started with ", h("code", {}, "fleet run --ask"), " waits here when a call needs approval.")),
  ],
};
