// The list of runs.

import { get } from "../api.js";
import { h } from "../dom.js";
import { listPage, table } from "../parts/lists.js";

/** @type {Page<{runs: Run[], next: number | null}>} */
export const runsPage = {
  title: () => "Runs",
  load: ({ query: { status, team, search, before } }) => get("runs", { status, team, search, before }),
  view: ({ runs, next }, scene) =>
    listPage(
      scene,
      {
        title: "Runs",
        statuses: ["running", "queued", "completed", "failed", "over_budget", "cancelled"],
        search: ["search", "Search title, submitter, repository or id"],
        advice: ["Start one with ", h("code", {}, 'fleet run "PROMPT"'), "."],
      },
      runs.length > 0 && table(runs, { Team: (run) => run.team, "Started by": (run) => run.submitter }),
      next,
    ),
};
