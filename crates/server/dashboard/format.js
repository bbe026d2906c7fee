// Numbers and times, for people.

const UNITS = /** @type {const} */ ([["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1_000]]);
const CENTS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const WHOLE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

let skew = 0;

/** The server's time, which a wall's own clock may be far from. */
export const now = () => Date.now() + skew;

/** @param {number} serverTime */
export function setClock(serverTime) {
  skew = serverTime - Date.now();
}

/** @param {number} amount */
export const dollars = (amount) => (amount > 0 && amount < 0.01 ? `$${amount.toFixed(4)}` : CENTS.format(amount));

/** @param {number} count */
export const compact = (count) => COMPACT.format(count);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} name */
export const inWords = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @param {number} millis */
export function duration(millis) {
  if (millis < 1_000) return `${Math.max(0, Math.round(millis))}ms`;
  if (millis < 10_000) return `${Math.floor(millis / 100) / 10}s`;
  const largest = UNITS.findIndex(([, size]) => millis >= size);
  const parts = UNITS.map(([unit, size], at) => ({ unit, count: Math.floor((millis % (UNITS[at - 1]?.[1] ?? Infinity)) / size) }));
  const shown = parts.slice(largest, largest + 2).filter(({ count }) => count);
  return shown.map(({ count, unit }) => `${count}${unit}`).join(" ");
}

/** @param {number} moment */
export const ago = (moment) => (now() - moment < 10_000 ? "just now" : `${duration(now() - moment).split(" ")[0]} ago`);

/**
 * The time of day if it is recent, and otherwise the day.
 * @param {number} moment
 */
export const shortTime = (moment) => (now() - moment < UNITS[0][1] ? CLOCK : DAY).format(moment);

/** @param {number} moment */
export const wholeTime = (moment) => WHOLE.format(moment);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * A CSS length.
 * @param {number} share
 */
export const percent = (share) => `${(Math.min(1, Math.max(0, share || 0)) * 100).toFixed(2)}%`;
