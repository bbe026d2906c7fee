// What is running, what it costs and what went wrong.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, dollars, now } from "../format.js";
import { spendCard } from "../parts/chart.js";
import { lasted, titleCell } from "../parts/lists.js";
import { badge, card, empty, meter, notice, since } from "../parts/widgets.js";
import { linkHere, linkTo } from "../route.js";

const ROWS = 6;
const MOST_COUNTED = 100;
const LIMITS_AT_FIRST = 8;
const TROUBLE_MS = 86_400_000;

/** @typedef {{runs: Run[], reviews: Review[]}} Work */

/** @param {Work} work @returns {(Run | Review)[]} */
const newestFirst = ({ runs, reviews }) => [...runs, ...reviews].sort((one, other) => other.created_ms - one.created_ms);

/** @type {Page<{budget: Budget, trends: {trends: Trend[]}, workers: {workers: FleetWorker[]}, queue: Queue, running: Work, troubled: Work}>} */
export const overviewPage = {
  title: () => "Overview",
  load: () => get("overview"),
  view({ budget, trends: { trends }, workers: { workers }, queue, ...work }, scene) {
    const [running, troubled] = [work.running, work.troubled].map(newestFirst);
    const shown = scene.route.query.limits ? trends : trends.slice(0, LIMITS_AT_FIRST);
    const recent = troubled.filter((it) => now() - it.updated_ms < TROUBLE_MS);
    return [
      h("h1.unseen", {}, "Overview"),
      budget.paused && notice("warn", "The fleet is paused: no run starts and no call is granted until ", h("code", {}, "fleet pause --off"), "."),
      figures(budget, queue, running, scene),
      h("div.limits", {}, shown.map(spendCard)),
      shown.length < trends.length && h("a.button.turn", { href: linkHere({ limits: "all" }) }, `Show all ${trends.length} limits`),
      h("div.boards", {},
        card("Running now", h("a", { href: linkTo("runs", { status: "running" }) }, "All runs"),
          rows(running, (it) => [h("td.number", {}, dollars(it.cost_usd), h("small", {}, lasted(it)))], where) ||
            empty("Nothing is running", "Start something with ", h("code", {}, "fleet run"), "."),
        ),
        card("Needs attention", "last 24 hours",
          rows(recent, (it) => [h("td.number", {}, badge(it.status), h("small", {}, since(it.updated_ms)))], (it) => it.reason) ||
            empty("All clear", "Nothing has failed or run out of budget."),
        ),
        card("Workers", workers.length,
          workers.length ? h("ul.workers", {}, workers.map(worker)) : empty("No workers", "Runs wait until ", h("code", {}, "fleet worker"), " joins."),
        ),
      ),
    ];
  },
};

/** @param {Budget} budget @param {Queue} queue @param {(Run | Review)[]} running @param {Scene} scene */
function figures({ scopes, waiting_calls: calls }, queue, running, { approvals, visitor: { role, team } }) {
  const spent = (/** @type {string} */ period) => {
    const standing = scopes.find((it) => it.scope === (role === "admin" ? "fleet" : `team:${team}`) && it.period === period);
    return dollars(standing ? standing.spent_usd + standing.unconfirmed_usd : 0);
  };
  const reviews = running.filter((it) => "pull" in it).length;
  const more = Math.max(reviews, running.length - reviews) < MOST_COUNTED ? "" : "+";
  const both = (/** @type {number} */ runs, /** @type {number} */ reviews) => `${counted(runs, "run")} · ${counted(reviews, "review")}`;
  const held = calls ? ` · ${counted(calls, "call")} waiting for budget` : "";
  const figure = (/** @type {string} */ label, /** @type {Content} */ value, /** @type {string} */ detail, props = {}) =>
    h("href" in props ? "a.card" : "div.card", props, h("span", {}, label), h("strong", {}, value), h("small", {}, detail));
  return h("div.figures", {},
    figure(role === "admin" ? "Spent today" : `Spent today by ${team}`, spent("day"), `${spent("month")} this month`),
    figure("Running", `${running.length}${more}`, `${more && "at least "}${both(running.length - reviews, reviews)}`),
    figure("Queued", queue.runs + queue.reviews, both(queue.runs, queue.reviews) + held),
    figure("Approvals", approvals.length, approvals.length ? "waiting for an answer" : "nothing to answer", {
      href: linkTo("approvals"),
      class: approvals.length > 0 && "warn urgent",
    }),
  );
}

/** @param {Run | Review} it */
const where = (it) => ["pull" in it ? "review" : it.submitter, it.team, it.worker].filter(Boolean).join(" · ");

/** @param {(Run | Review)[]} all @param {(it: Listed) => Content} cells @param {(it: Run | Review) => Content} detail */
function rows(all, cells, detail) {
  const row = (/** @type {Run | Review} */ it) => h("tr", { key: it.id }, titleCell(it, detail(it)), cells(it));
  return all.length > 0 && h("table.rows", {}, h("tbody", {}, all.slice(0, ROWS).map(row)));
}

/** @param {FleetWorker} worker */
function worker({ id, name, slots, working, agents, draining }) {
  return h("li", { key: id },
    h("p", {}, h("b", {}, name), draining && badge("draining"), h("span", {}, `${working} / ${slots} slots`)),
    meter(["busy", working / slots]),
    h("small", {}, counted(agents, "agent")),
  );
}
