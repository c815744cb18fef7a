// Numbers, times and bytes as people read them. What is not known is a dash, never 0.

export const unknown = "–";
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => (n == null ? unknown : compact.format(n));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

export function duration(ms) {
  if (ms == null) return unknown;
  if (ms < 1000) return `${rounded.format(Math.round(ms * 100) / 100)} ms`;
  if (ms < 120_000) return `${rounded.format(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

export function size(bytes) {
  const power = bytes < 1024 ? 0 : Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return `${rounded.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// The lag of a member or a link.
export function lag({ lag_writes, lag_ms }) {
  if (lag_writes == null) return "lag not known";
  if (lag_writes === 0) return "up to date";
  return `${plural(lag_writes, "write")} behind${lag_ms == null ? "" : `, ${duration(lag_ms)}`}`;
}

export const hex = (character) => character.codePointAt(0).toString(16).padStart(2, "0");

// Spells out the characters that would be unseen, or would reorder their neighbours.
export const visible = (text) => text.replace(/(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${hex(c)}}`);

export const escapedBytes = (base64) => atob(base64).replace(/[^ -[\]-~]/g, (c) => `\\x${hex(c)}`);

// The API gives bytes as text or, if they are not UTF-8, in base64.
export const readable = (text, base64) => (base64 ? escapedBytes(base64) : visible(String(text)));
