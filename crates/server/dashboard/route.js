// The address after `#`. It holds every filter and selection, so any view can be linked to.

import { withQuery } from "./api.js";

/** @returns {Route} */
export function currentRoute() {
  const [, path = "", query] = /^#\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const [section, id = ""] = path.split("/");
  return { section, id: id.replace(/[^\w-]/g, "-"), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} path @param {import("./api.js").Query} query */
export const linkTo = (path, query = {}) => `#/${withQuery(path, query)}`;

/**
 * This page, with some fields of its query changed.
 * @param {import("./api.js").Query} changes
 */
export function linkHere(changes) {
  const { section, id, query } = currentRoute();
  return linkTo(id ? `${section}/${id}` : section, { ...query, ...changes });
}
