// One review: its findings, what it covered, what it dropped, and its agents.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, dollars } from "../format.js";
import { agentCards, loadAgents } from "../parts/agents.js";
import { droppedClaim, findingCard } from "../parts/finding.js";
import { isLive, lasted, titleOf } from "../parts/lists.js";
import { badge, card, empty, facts, heading, meter, notice, outward, since, toneOf } from "../parts/widgets.js";

/** What was missed comes first. */
const FILE_STATUSES = ["unreviewed", "skipped", "reviewed"];

/** @type {Page<{review: Review, crew: import("../parts/agents.js").Crew}>} */
export const reviewPage = {
  title: ({ review }) => titleOf(review),
  isSettled: ({ review }) => !isLive(review),
  async load(route, before) {
    const review = await get(`reviews/${route.id}`);
    return { review, crew: await loadAgents(route, before?.crew) };
  },
  view({ review, crew }, { route }) {
    const { pull, report, findings } = review;
    return [
      heading(titleOf(review), review, outward(pull.url, "Pull request")),
      facts({
        Cost: [h("strong", {}, dollars(review.cost_usd)), h("small", {}, report ? ` of ${dollars(report.budget_usd)}` : review.status === "running" && " with holds")],
        Duration: lasted(review),
        Started: since(review.created_ms),
        "Started by": review.requester ?? review.trigger,
        Team: review.team,
        Worker: review.worker,
        Repository: review.repository,
        Author: pull.author,
        Commit: pull.head && h("code", {}, pull.head.slice(0, 10)),
        Comments: review.shadow ? "None: shadow mode" : report && `${findings.posted} posted · ${findings.open} open · ${findings.fixed} fixed`,
      }),
      review.reason && notice(toneOf(review.status), review.reason),
      h("div.stack", {}, report && reportCards(report, review.status)),
      agentCards(crew, route, review.status === "running"),
      !report && !crew.chosen && isLive(review) && h("div.card", {}, empty("No reviewer has started yet", "They appear here as they do.")),
    ];
  },
};

/** @param {ReviewReport} report @param {string} status */
function reportCards({ findings, summary, files, dropped }, status) {
  const cards = [...findings.map((it) => findingCard(it, false)), ...summary.findings.map((it) => findingCard(it, true))];
  const caveat = status === "complete" ? "The reviewers found nothing to report." : "The review did not finish, so this is no clean bill.";
  return [
    summary.notes.map((note) => notice("quiet", note)),
    cards.length ? cards : h("div.card", {}, empty("No findings", caveat)),
    h("div.halves", {},
      coverage(files),
      card("Dropped", counted(dropped.length, "claim"), dropped.length ? dropped.map(droppedClaim) : empty("Nothing was dropped")),
    ),
  ];
}

/** @param {ReviewReport["files"]} files */
function coverage(files) {
  const [unreviewed, skipped, reviewed] = FILE_STATUSES.map((status) => files.filter((file) => file.status === status));
  const row = (/** @type {typeof files[0]} */ { path, previous_path: previous, status, reason }) =>
    h("li", {}, badge(status), h("code", {}, previous ? `${previous} → ${path}` : path), h("span", {}, reason));
  return card("Coverage", `${reviewed.length} of ${counted(files.length, "file")} reviewed`,
    meter(["good", reviewed.length / files.length], ["bad", unreviewed.length / files.length]),
    h("ul.files", { tabindex: 0 }, [...unreviewed, ...skipped, ...reviewed].map(row)),
  );
}
