// Keeps the page up to date. It polls, so any server may answer and no connection is held for a tab.

import { ApiError } from "./api.js";

/** A slow fleet is asked less often: each pause is at least this many times as long as the update before it. */
const PAUSE_FACTOR = 4;

/** @type {(isCurrent: () => boolean) => Promise<number>} */
let update;
let timer = 0;
let round = 0;

/** Why the visitor's last action failed. */
export let complaint = "";

/** @param {typeof update} work Loads and draws, unless it has been overtaken, and gives the pause until the next time. */
export function keepUpdating(work) {
  update = work;
  addEventListener("hashchange", dismiss);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  const [mine, began] = [++round, performance.now()];
  const pause = await update(() => mine === round);
  if (mine !== round || pause === Infinity) return;
  const stretched = Math.min(15_000, (performance.now() - began) * PAUSE_FACTOR);
  timer = setTimeout(refresh, Math.max(pause, stretched, document.hidden ? 15_000 : 0));
}

export function dismiss() {
  complaint = "";
  refresh();
}

/**
 * Does what the visitor asked for, and shows what came of it.
 * @param {() => Promise<unknown>} action
 */
export async function act(action) {
  complaint = await action().then(
    () => "",
    (error) => (error instanceof ApiError ? error.message : `${error}`),
  );
  await refresh();
}
