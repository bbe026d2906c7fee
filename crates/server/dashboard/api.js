// The API, with the visitor's token. Paths are relative, so the dashboard also works below a proxy's prefix.

const TOKEN = "fleet-token";

/** Longer than a server thinks about any request. */
const PATIENCE_MS = 30_000;

/** A request that failed. Its status is 0 if nothing answered. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** @param {string} secret @param {boolean} outlastsTab */
export function keepToken(secret, outlastsTab) {
  forgetToken();
  (outlastsTab ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
}

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * Leaves out the fields that are empty.
 * @param {string} path @param {Query} query
 */
export function withQuery(path, query) {
  const fields = Object.entries(query).filter(([, value]) => value || value === 0);
  return fields.length ? `${path}?${new URLSearchParams(fields.map(([name, value]) => [name, `${value}`]))}` : path;
}

/** @param {string} path @param {RequestInit} request */
async function send(path, request = {}) {
  if (!/^[ -~]+$/.test(token() ?? "")) throw new ApiError(401, "That is not a token.");
  const headers = { authorization: `Bearer ${token()}` };
  const signal = /** @type {any} */ (AbortSignal).timeout(PATIENCE_MS);
  const response = await fetch(`v1/${path}`, { ...request, headers, signal, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "The fleet does not answer.");
  });
  if (response.ok) return response;
  const { error = `the server answered ${response.status}` } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, `${error[0].toUpperCase()}${error.slice(1)}.`);
}

/** @param {string} path @param {Query} query @returns {Promise<any>} */
export const get = async (path, query = {}) => (await send(withQuery(path, query))).json();

/** @param {string} path @param {object} body */
export const post = (path, body = {}) => send(path, { method: "POST", body: JSON.stringify(body) });

/**
 * Saves an answer as a file.
 * @param {string} path @param {Query} query @param {string} name
 */
export async function save(path, query, name) {
  const href = URL.createObjectURL(await (await send(withQuery(path, query))).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
