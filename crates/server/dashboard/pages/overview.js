// What is running, what it costs and what went wrong.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, dollars, now, sum } from "../format.js";
import { spendCard } from "../parts/chart.js";
import { lasted, titleCell } from "../parts/lists.js";
import { badge, card, empty, meter, notice, since } from "../parts/widgets.js";
import { linkHere, linkTo } from "../route.js";

const ROWS = 6;
const LIMITS_AT_FIRST = 8;
const TROUBLE_MS = 86_400_000;

/**
 * The newest of several lists.
 * @param {[section: string, status: string][]} lists @returns {Promise<(Run | Review)[]>}
 */
async function newest(...lists) {
  const pages = lists.map(async ([section, status]) => (await get(section, { status, limit: ROWS }))[section]);
  return (await Promise.all(pages)).flat().sort((one, other) => other.created_ms - one.created_ms);
}

/** @type {Page<[Budget, {trends: Trend[]}, Workers, (Run | Review)[], (Run | Review)[]]>} */
export const overviewPage = {
  title: () => "Overview",
  load: () =>
    Promise.all([
      get("budget"),
      get("budget/trends"),
      get("workers"),
      newest(["runs", "running"], ["reviews", "running"]),
      newest(["runs", "failed"], ["runs", "over_budget"], ["reviews", "failed"], ["reviews", "partial"], ["reviews", "deferred"]),
    ]),
  view([budget, { trends }, workers, running, troubled], { approvals, visitor, route }) {
    const shown = route.query.limits ? trends : trends.slice(0, LIMITS_AT_FIRST);
    const recent = troubled.filter((it) => now() - it.updated_ms < TROUBLE_MS);
    return [
      h("h1.unseen", {}, "Overview"),
      budget.paused && notice("warn", "The fleet is paused: no run starts and no call is granted until ", h("code", {}, "fleet pause --off"), "."),
      figures(budget, workers, approvals, visitor),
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
        card("Workers", workers.workers.length,
          workers.workers.length ? h("ul.workers", {}, workers.workers.map(worker)) : empty("No workers", "Runs wait until ", h("code", {}, "fleet worker"), " joins."),
        ),
      ),
    ];
  },
};

/** @param {Budget} budget @param {Workers} workers @param {Approval[]} approvals @param {Visitor} visitor */
function figures({ scopes, waiting_calls: calls }, { workers, queued_runs: queued }, approvals, { role, team }) {
  const spent = (/** @type {string} */ period) => {
    const standing = scopes.find((it) => it.scope === (role === "admin" ? "fleet" : `team:${team}`) && it.period === period);
    return dollars(standing ? standing.spent_usd + standing.unconfirmed_usd : 0);
  };
  const total = (/** @type {"agents" | "working" | "slots"} */ field) => sum(workers.map((it) => it[field]));
  const figure = (/** @type {string} */ label, /** @type {Content} */ value, /** @type {string} */ detail, props = {}) =>
    h("href" in props ? "a.card" : "div.card", props, h("span", {}, label), h("strong", {}, value), h("small", {}, detail));
  return h("div.figures", {},
    figure(role === "admin" ? "Spent today" : `Spent today by ${team}`, spent("day"), `${spent("month")} this month`),
    figure("Agents", total("agents"), `${total("working")} of ${counted(total("slots"), "slot")} in use`),
    figure("Queued", queued, `${counted(calls, "call")} waiting for budget`, { href: linkTo("runs", { status: "queued" }) }),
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
