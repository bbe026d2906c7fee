// One scope's spend against its limit, over time.

import { h } from "../dom.js";
import { dollars, duration, now, shortTime } from "../format.js";
import { meter } from "./widgets.js";

const PERIODS = { day: "today", month: "this month", forever: "in all" };
const NEARLY_FULL = 0.8;
const FULL = 0.97;

/** @param {Trend} trend */
export function spendCard(trend) {
  const { scope, period, limit_usd: limit, spent_usd: spent, held_usd: held, ends_ms: ends } = trend;
  const [, kind, name] = /^(?:(\w+):)?(.*)/.exec(scope) ?? [];
  const share = limit === 0 ? 1 : spent / (limit ?? Infinity);
  const tone = share >= FULL ? "bad" : share >= NEARLY_FULL ? "warn" : "busy";
  return h("section.card.spend", { key: `${scope} ${period}`, class: tone, "aria-label": `${scope} ${PERIODS[period]}` },
    h("header", {},
      h("h2", { title: name }, kind ? name : "Whole fleet"),
      h("span.aside", {}, kind ? `${kind} · ${PERIODS[period]}` : PERIODS[period]),
    ),
    h("p.amount", {},
      h("strong", {}, dollars(spent)),
      limit === null ? "no limit" : [`of ${dollars(limit)}`, h("b", {}, `${Math.floor(share * 100)}%`)],
    ),
    meter([tone, share], [`${tone} faint`, limit ? held / limit : 0]),
    h("div.plot", {}, limit !== null && spent <= limit && h("small", {}, "limit"), chart(trend)),
    h("footer", {},
      h("span", {}, trend.points.length > 1 ? `${shortTime(trend.points[0][0])} to now` : "Nothing spent"),
      h("span", {}, [held && `${dollars(held)} held`, ends && `resets in ${duration(ends - now()).split(" ")[0]}`].filter(Boolean).join(" · ")),
    ),
  );
}

/**
 * The top is the limit, so the room that is left shows as empty space.
 * @param {Trend} trend
 */
function chart({ points, limit_usd: limit, spent_usd: spent }) {
  const [first, last] = [points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 0];
  const top = Math.max(limit ?? spent * 1.25, spent) || 1;
  const x = (/** @type {number} */ at) => ((at - first) / (last - first || 1)) * 100;
  const y = (/** @type {number} */ amount) => 100 - (amount / top) * 100;
  const line = points.map(([at, amount]) => `${x(at).toFixed(2)},${y(amount).toFixed(2)}`).join(" ");
  const slice = (/** @type {number[]} */ [at, amount], /** @type {number} */ index) =>
    h("rect", { x: x(points[index][0]), width: x(at) - x(points[index][0]), height: 100 },
      h("title", {}, `${dollars(amount)} by ${shortTime(at)}`),
    );
  return h("svg.chart", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Spend over time" },
    h("line.floor", { x2: 100, y1: 100, y2: 100 }),
    limit !== null && h("line.limit", { x2: 100, y1: y(limit), y2: y(limit) }),
    points.length > 1 && [h("polygon", { points: `0,100 ${line} 100,100` }), h("polyline", { points: line })],
    points.slice(1).map(slice),
  );
}
