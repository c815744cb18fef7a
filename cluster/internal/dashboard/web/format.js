// Numbers, times and bytes as people read them. What is not known is a dash, never 0.

import { utf8 } from "./api.js";

export const unknown = "–";
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (n) => (n == null ? unknown : whole.format(n));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

export function duration(ms) {
  if (ms == null) return unknown;
  if (ms < 1000) return `${rounded.format(Math.round(ms * 100) / 100)} ms`;
  if (ms < 120_000) return `${rounded.format(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

export const ago = (time) => `${duration(Math.max(1000, Math.round((Date.now() - new Date(time)) / 1000) * 1000))} ago`;

export function size(bytes) {
  const power = bytes < 1024 ? 0 : Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return `${rounded.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// The lag of a member, a linked site, or one tree there.
export function lag({ lag_writes, lag_ms, state }) {
  if (!lag_writes && state === "connecting") return "no write is waiting";
  if (lag_writes === 0 && (state === "active" || state === "streaming")) return "up to date";
  if (!lag_writes) return "lag not known";
  return `${plural(lag_writes, "write")} behind${lag_ms == null ? "" : `, ${duration(lag_ms)}`}`;
}

export const hex = (character) => character.codePointAt(0).toString(16).padStart(2, "0");

// Spells out the characters that would be unseen, or would reorder their neighbours.
export const visible = (text) => text.replace(/(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${hex(c)}}`);

export const escapedBytes = (base64) => atob(base64).replace(/[^ -[\]-~]/g, (c) => `\\x${hex(c)}`);

// The API gives bytes as text or, if they are not UTF-8, in base64.
export const readable = (text, base64) => (base64 ? escapedBytes(base64) : visible(String(text)));

// The bytes that readable would show as this text, one character for each.
export const bytesOf = (text) => text.replace(/\\x([\da-f]{2})|\\u\{((?:10|[\da-f])?[\da-f]{1,4})\}|[^]/giu, (character, byte, point) =>
  byte ? String.fromCharCode(parseInt(byte, 16)) : utf8(point ? String.fromCodePoint(parseInt(point, 16)) : character));
