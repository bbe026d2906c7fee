// One agent's prompts, replies and tool calls.

import { h } from "../dom.js";
import { compact, dollars, duration, wholeTime } from "../format.js";
import { linkHere } from "../route.js";
import { badge, inputFields, prose, toneOf } from "./widgets.js";

/** The fields that say most about a call, in order. */
const SUBJECTS = ["command", "title", "description", "pattern", "file_path", "url", "query", "reason"];

/**
 * @param {Step} step @param {number} index
 * @param {{isChosen: boolean, isAtWork: boolean}} state Whether the timeline points at it, and whether its agent runs.
 */
export function stepView(step, index, { isChosen, isAtWork }) {
  const props = { key: index, id: `step-${index}`, class: isChosen && "chosen" };
  switch (step.type) {
    case "model":
      return h("li.model", props, modelCall(step, isAtWork));
    case "tool":
      return h("li.tool", props, toolCall(step, isChosen, isAtWork));
    case "end":
      return h("li.end", props, h("span", { class: toneOf(step.status ?? "") }, step.text));
    default:
      return h("li.told", props, label(step, step.type === "prompt" ? "Prompt" : "Notice"), h("div.prose", {}, step.text));
  }
}

/** @param {Step} step @param {string} name @param {Content[]} figures */
function label(step, name, ...figures) {
  return h("div.label", { title: wholeTime(step.at_ms) }, h("b", {}, name), h("span", {}, figures.filter(Boolean).join(" · ")));
}

/** @param {Step} step */
const took = ({ at_ms, waited_ms, ended_ms }) => ended_ms !== null && duration(ended_ms - at_ms - waited_ms);

/** @param {ModelStep} step @param {boolean} isAtWork */
function modelCall(step, isAtWork) {
  const cached = step.cached_tokens ? ` (${Math.round((step.cached_tokens / step.input_tokens) * 100)}% cached)` : "";
  const tokens = step.cost_usd !== null && `${compact(step.input_tokens)} in${cached} · ${compact(step.output_tokens)} out`;
  return [
    label(step, step.model ?? "Model", tokens, took(step), step.cost_usd !== null && dollars(step.cost_usd)),
    step.thinking && h("details.thinking", {}, h("summary", {}, "Thinking"), h("div.prose", {}, step.thinking)),
    step.text && h("div.prose", {}, prose(step.text)),
    step.error && h("div.prose.bad", {}, step.error),
    step.ended_ms === null && h("div.pending", {}, isAtWork ? "Waiting for the reply…" : "No reply was recorded."),
  ];
}

/** @param {ToolStep} step @param {boolean} isOpen @param {boolean} isAtWork */
function toolCall(step, isOpen, isAtWork) {
  const input = Object(step.rewritten_input ?? step.input);
  const subject = SUBJECTS.map((name) => input[name]).find((value) => typeof value === "string");
  const status = step.result ?? (!isAtWork ? "stopped" : step.is_waiting ? "waiting" : "running");
  const verdict = step.decision && step.decided_by ? `${step.decision} by ${step.decided_by}` : step.decision;
  return h("details", { open: isOpen },
    h("summary", {}, h("b", {}, step.tool), h("code", {}, subject), status !== "ok" && badge(status), h("span.took", {}, took(step))),
    inputFields(step.input),
    step.rewritten_input !== null && [h("p.ruling", {}, h("b", {}, "rewritten as")), inputFields(step.rewritten_input)],
    verdict && h("p.ruling", {}, h("b", {}, verdict), " ", step.reason),
    step.output && step.decision !== "denied" && h("pre.output", { tabindex: 0 }, step.output),
    step.subagent && h("p.ruling", {}, h("a", { href: linkHere({ agent: step.subagent, step: null }) }, "Open its transcript")),
  );
}
