// Calls the node that served the page, and no other.

// Two handlers may be mounted on one origin, each with its own tokens.
const tokenKey = `heliograph token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (text) => sessionStorage.setItem(tokenKey, text),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// A string with one character for each byte of the text's UTF-8.
export const utf8 = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

// Returns the reply's text. A refusal is thrown with its HTTP status, and silence with none.
export async function call(path, { timeoutMs = 10_000, ...request } = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${utf8(token.get())}` } : {};
  let response, text;
  try {
    response = await fetch(path, { ...request, headers, cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch (cause) {
    throw new Error("the node did not answer", { cause });
  }
  if (response.ok) return text;
  // A proxy's errors are not problems.
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  throw Object.assign(new Error(isProblem ? JSON.parse(text).detail : `HTTP ${response.status}`), { status: response.status });
}

// Integers too large for a number, as a counter may be, keep their digits as strings.
const exactly = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value);

export const callJSON = async (path, options) => JSON.parse(await call(path, options), exactly);
