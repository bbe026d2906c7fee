// Picks the page for the address, loads its data and draws it.

import { ApiError, forgetToken, get, keepToken, token } from "./api.js";
import { h, render, visible } from "./dom.js";
import { now, setClock, shortTime } from "./format.js";
import { onKey } from "./keys.js";
import { keepUpdating } from "./live.js";
import { approvalsPage } from "./pages/approvals.js";
import { overviewPage } from "./pages/overview.js";
import { reviewPage } from "./pages/review.js";
import { reviewsPage } from "./pages/reviews.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { signIn } from "./pages/sign-in.js";
import { empty } from "./parts/widgets.js";
import { currentRoute, linkHere, linkTo } from "./route.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";

const PAUSE_MS = { busy: 1_000, settled: 5_000 };

/** A page that has waited this long for its answers says that it is no longer live. */
const OVERDUE_MS = 4_000;

/** @type {Map<string, Page<any>>} */
const PAGES = new Map(
  Object.entries({ "": overviewPage, runs: runsPage, "runs/": runPage, reviews: reviewsPage, "reviews/": reviewPage, approvals: approvalsPage }),
);

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

/**
 * The last good answers, which stay up while the fleet cannot be reached.
 * @type {{scene: Scene, data: any, at: number} | undefined}
 */
let shown;

/**
 * Draws those again, under a warning.
 * @type {((cause: string) => void) | undefined}
 */
let drawAsStale;

/** A token in the address leaves it, and the history, at once. */
function takeToken() {
  const given = currentRoute().query.token;
  if (!given) return;
  keepToken(given, false);
  history.replaceState(null, "", linkHere({ token: null }));
}

/** @param {string} title @param {Content} content */
function draw(title, content) {
  const waiting = shown?.scene.approvals.length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${visible(title)} · Fleet`;
  render(root, content);
}

/** @param {string} refusal */
function drawSignIn(refusal) {
  shown = drawAsStale = undefined;
  draw("Sign in", signIn(refusal));
  return Infinity;
}

/**
 * The pages send the API nothing malformed but what someone wrote into the address.
 * @param {ApiError} error @param {Route} route
 */
function advice({ status, message }, { section }) {
  if (status !== 400) return message;
  return ["The address holds a filter that is not valid. ", h("a", { href: linkTo(section) }, "Clear the filters")];
}

/** @param {() => boolean} isCurrent */
async function update(isCurrent) {
  takeToken();
  if (!token()) return drawSignIn("");
  const route = currentRoute();
  const page = PAGES.get(route.section + (route.id && "/"));
  const before = shown?.scene.route.section === route.section && shown.scene.route.id === route.id ? shown.data : undefined;
  const overdue = setTimeout(() => isCurrent() && drawAsStale?.("The fleet is slow to answer."), OVERDUE_MS);
  const [common, own] = await Promise.allSettled([
    Promise.all([get("me"), get("approvals")]),
    page?.load(route, before) ?? Promise.reject(new ApiError(404, "There is no such page.")),
  ]);
  clearTimeout(overdue);
  if (!isCurrent()) return Infinity;

  const error = [common, own].map((it) => it.status === "rejected" && it.reason).find(Boolean);
  if (error?.status === 401) {
    forgetToken();
    return drawSignIn(error.message);
  }
  const isPassing = error && !(error.status >= 400 && error.status < 500);
  if (common.status === "fulfilled" && !isPassing) {
    const [visitor, { approvals }] = common.value;
    setClock(visitor.now_ms);
    shown = { scene: { route, visitor, approvals }, data: own.status === "fulfilled" ? own.value : undefined, at: now() };
  }
  if (!page || !shown || (error && !(isPassing && before))) {
    drawAsStale = undefined;
    const title = error.status === 404 ? "Not found" : "Cannot show this";
    draw(title, shell(route, shown?.scene, isPassing && "Trying again.", empty(title, advice(error, route))));
    return PAUSE_MS[isPassing ? "busy" : "settled"];
  }
  const { scene, data, at } = shown;
  const drawWith = (/** @type {string} */ outage) => draw(page.title(data), shell(route, scene, outage, page.view(data, scene)));
  drawAsStale = (cause) => drawWith(`${cause} This is how things stood at ${shortTime(at)}. Trying again.`);
  if (error) drawAsStale(error.message);
  else drawWith("");
  if (!before) scrollTo(0, 0);
  return PAUSE_MS[page.isSettled?.(shown.data) && !error ? "settled" : "busy"];
}

applyTheme();
addEventListener("keydown", onKey);
keepUpdating(update);
