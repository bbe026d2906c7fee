// The agent tree, with each agent's calls along one axis of time.

import { h } from "../dom.js";
import { dollars, duration, inWords, now, percent } from "../format.js";
import { linkHere } from "../route.js";
import { toneOf } from "./widgets.js";

/** A longer time without any call, such as that before a resume, is cut out of the axis. */
const LONGEST_PAUSE_MS = 10_000;

/** Of the calls of one kind that fall wholly in the same thousandth of the axis, one is drawn. */
const RESOLUTION = 1_000;

const TICKS_MS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1_800, 3_600].map((it) => it * 1_000);
const KINDS = { model: "Model", tool: "Tool", subagent: "Subagent", waiting: "Waiting", failed: "Failed" };

export const legend = () => Object.entries(KINDS).map(([kind, name]) => h("span.legend", {}, h("i.bar", { class: kind }), name));

/** @param {Agent} agent */
export const nameOf = (agent) => agent.name ?? "Main agent";

/** @param {Agent} agent @param {Call} call */
const endOf = (agent, call) => call.ended_ms ?? (agent.status === "running" ? now() : agent.updated_ms);

/** @param {Agent[]} agents */
function axisOf(agents) {
  const spans = agents.flatMap((agent) => agent.calls.map((call) => [call.at_ms, endOf(agent, call)]));
  spans.sort(([one], [other]) => one - other);
  const first = spans[0]?.[0] ?? 0;
  let last = first;
  /** @type {{end: number, length: number}[]} */
  const pauses = [];
  for (const [start, end] of spans) {
    if (start - last > LONGEST_PAUSE_MS) pauses.push({ end: start, length: start - last });
    last = Math.max(last, end);
  }
  const elapsed = (/** @type {number} */ at) => pauses.reduce((time, it) => time - (it.end <= at ? it.length : 0), at - first);
  const length = Math.max(elapsed(last), 1);
  return { length, pauses, place: (/** @type {number} */ at) => elapsed(at) / length };
}

/** @typedef {ReturnType<typeof axisOf>} Axis */

/** @param {Agent[]} agents @param {Agent | undefined} chosen */
export function timeline(agents, chosen) {
  const axis = axisOf(agents);
  /** @type {Map<string | null, number>} */
  const depths = new Map();
  const lane = (/** @type {Agent} */ agent) => {
    const depth = (depths.get(agent.parent) ?? -1) + 1;
    depths.set(agent.id, depth);
    const href = linkHere({ agent: agent.id, step: null });
    return h("div.lane", { key: agent.id, class: agent === chosen && "chosen" },
      h("a", { href, "data-row": true, "aria-current": agent === chosen && "true", style: { paddingLeft: `${depth * 1.1}rem` } },
        h("i.dot", { class: toneOf(agent.status), role: "img", "aria-label": inWords(agent.status), title: inWords(agent.status) }),
        h("span", { title: nameOf(agent) }, nameOf(agent), h("small", {}, agent.kind)),
      ),
      h("span.number", {}, dollars(agent.cost_usd)),
      h("div.track", {}, bars(agent, axis), axis.pauses.map((it) => pause(it, axis))),
    );
  };
  return h("div.timeline", {}, h("div.lane.axis", {}, h("span", {}, "Agent"), h("span.number", {}, "Cost"), ticks(axis)), agents.map(lane));
}

/** @param {Axis} axis */
function ticks({ length }) {
  const step = TICKS_MS.find((it) => length / it <= 7) ?? Math.ceil(length / 7 / 3_600_000) * 3_600_000;
  const times = Array.from({ length: Math.ceil((length * 0.96) / step) }, (_, at) => at * step);
  return h("div.track", {}, times.map((time) => h("span.tick", { style: { left: percent(time / length) } }, time ? duration(time) : "0")));
}

/** @param {{end: number, length: number}} pause @param {Axis} axis */
function pause({ end, length }, { place }) {
  return h("span.pause", { style: { left: percent(place(end)) }, title: `Idle for ${duration(length)}` });
}

/** @param {Agent} agent @param {Axis} axis */
function bars(agent, { place }) {
  const taken = new Set();
  return agent.calls.flatMap((call) => {
    const [start, end] = [call.at_ms, endOf(agent, call)];
    const kind = call.kind === "approval" ? "waiting" : call.failed ? "failed" : call.kind;
    const cell = [kind, ...[start, end].map((at) => Math.floor(place(at) * RESOLUTION))].join();
    if (taken.has(cell)) return [];
    taken.add(cell);
    const href = linkHere({ agent: agent.id, step: call.step });
    const bar = (/** @type {string} */ kind, /** @type {number} */ from, /** @type {number} */ to, /** @type {Content[]} */ ...words) =>
      h("a.bar", {
        key: `${call.step} ${from}`,
        class: kind,
        href,
        tabindex: -1,
        title: [...words, duration(to - from)].filter(Boolean).join(" · "),
        style: { left: percent(place(from)), width: percent(place(to) - place(from)) },
      });
    const sent = start + call.waited_ms;
    const own = bar(call.kind === "subagent" ? call.kind : kind, sent, end, call.name ?? "Model", call.cost_usd !== null && dollars(call.cost_usd));
    return place(sent) - place(start) > 4 / RESOLUTION ? [bar("waiting", start, sent, "Waiting"), own] : [own];
  });
}
