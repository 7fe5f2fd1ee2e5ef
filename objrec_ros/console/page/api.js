// Requests to the console's server. A refusal is thrown, in the server's own words.

const READ_PATIENCE = 8000; // ms: a phone that has left the network gets no error, only silence

export class Unreachable extends Error {}
export class NeedsToken extends Error {}

export function get(path) {
  return request(path, { signal: AbortSignal.timeout(READ_PATIENCE) });
}

export function post(path, fields = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(fields) });
}

export function exampleUrl(name, id) {
  return `api/example?${new URLSearchParams({ name, id })}`;
}

async function request(path, options) {
  let response, text;
  try {
    response = await fetch(`api/${path}`, options);
    text = await response.text();
  } catch {
    throw new Unreachable("The console does not answer.");
  }
  if (response.ok) return JSON.parse(text);
  throw response.status === 401 ? new NeedsToken(text) : new Error(text);
}

/** Run `step` again and again while the page can be seen. It returns the milliseconds to rest. */
export async function repeat(step) {
  for (;;) {
    while (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    const rest = await step();
    await new Promise((wake) => setTimeout(wake, rest));
  }
}
